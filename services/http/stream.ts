// A streamed answer. Unless its pieces are sure to be the whole answer and no more, the call fails.
import type { ExecuteReply } from '../../schemas/calls.js';
import { resolvePointer } from '../../schemas/json.js';
import type { Mask } from '../common/mask.js';
import { FINISHED, readUsage, STOPS, textAt } from '../common/model.js';
import type { Stream, StreamEvent } from './events.js';
import type { HttpOptions } from './options.js';
import { isDone, isEndMark, join, readPieces } from './pieces.js';

const ERROR = /(^|[._-])(error|failed|incomplete)$/i;
/** Where the model APIs that an endpoint may relay say why they stopped. */
const STOP_REASONS = [
  '/choices/0/finish_reason',
  '/candidates/0/finishReason',
  '/delta/stop_reason',
  '/done_reason',
  '/finish_reason',
];

export function readStream({ events, endsCleanly }: Stream, options: HttpOptions, mask: Mask): ExecuteReply {
  const { streamEnd, trace, usage } = options;
  const { pieces, doubt } = readPieces(events, options);
  const counts = usage ? events.flatMap(({ json }) => Object.entries(readUsage(json, usage) ?? {})) : [];
  const traces = trace === undefined ? [] : events.map(({ json }) => resolvePointer(json, trace));
  const reply = {
    output: join(pieces),
    usage: counts.length > 0 ? Object.fromEntries(counts) : undefined,
    trace: traces.findLast((each) => each !== undefined && each !== null),
  };
  const failed = (code: string, message: string) => ({ ...reply, failure: { code, message: mask(message) } });

  const error = events.find(isError);
  if (error) return failed('response-failed', `The stream reports an error: ${error.data}`);
  if (doubt) return failed('response-invalid', doubt);
  // An agent's stream may stop several times, so only what follows the last text counts.
  const last = pieces.at(-1);
  const tail = events.slice(last ? events.indexOf(last.event) : 0);
  const reason = tail.map(stopReasonOf).findLast(Boolean);
  if (reason && !FINISHED.test(reason))
    return failed(STOPS.get(reason) ?? 'response-incomplete', `The model stopped with the reason ${reason}`);
  const saysItEnds = !streamEnd && (reason || tail.some(isDone));
  const hasEnded = saysItEnds || tail.some((event) => isEndMark(event, options));
  if (!(hasEnded || (streamEnd === false && endsCleanly))) {
    const hint =
      streamEnd === undefined ? ' (if it is whole, set streamEnd to its last event, or to false)' : '';
    return failed('response-incomplete', `The stream was cut off${hint} after: ${events.at(-1)?.data ?? ''}`);
  }
  return last ? reply : failed('output-missing', `No event holds text; the first is: ${events[0]?.data}`);
}

function isError({ name, data, json }: StreamEvent): boolean {
  return ERROR.test(name) || data.startsWith('[ERROR]') || Boolean(resolvePointer(json, '/error'));
}

function stopReasonOf({ json }: StreamEvent): string | undefined {
  return STOP_REASONS.map((pointer) => textAt(json, pointer)?.toLowerCase()).find(Boolean);
}
