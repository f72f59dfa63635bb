// A streamed answer. Unless its pieces are sure to be the whole answer and no more, the call fails.
import { resolvePointer } from '../../schemas/json.js';
import type { Mask } from '../common/mask.js';
import { FINISHED, STOPS } from '../common/model.js';
import { endsAnswer, reportsError, stopFailure, stopReasonOf } from './ending.js';
import type { Stream, StreamEvent } from './events.js';
import type { HttpOptions } from './options.js';
import { isDone, isEndMark, join, readPieces } from './pieces.js';
import { findOutput, type ThoughtfulReply } from './thoughts.js';
import { readCounts } from './usage.js';

const ERROR = /(^|[._-])(error|failed|incomplete|abort(ed)?)$/i;

export function readStream(stream: Stream, options: HttpOptions, mask: Mask): ThoughtfulReply {
  const { events, endsCleanly } = stream;
  const { streamEnd, trace, usage } = options;
  const pointer = options.output || undefined;
  const { pieces, doubt } = readPieces(events, { ...stream.defaults, ...options });
  const counts = usage ? events.flatMap(({ json }) => Object.entries(readCounts(json, options) ?? {})) : [];
  const traces = trace === undefined ? [] : events.map(({ json }) => resolvePointer(json, trace));
  const reply = {
    output: join(pieces),
    thoughts: [events.flatMap(({ json }) => findOutput(json, options).thoughts).join('')],
    usage: counts.length > 0 ? Object.fromEntries(counts) : undefined,
    trace: traces.findLast((each) => each !== undefined && each !== null),
  };
  const failed = (code: string, message: string) => ({ ...reply, failure: { code, message: mask(message) } });

  const error = events.find((event) => isError(event, pointer));
  if (error) return failed('response-failed', `The stream reports an error: ${error.data}`);
  if (stream.strayLine)
    return failed(
      'response-invalid',
      `A line belongs to no event; start each with "data:": ${stream.strayLine}`,
    );
  if (doubt) return failed('response-invalid', doubt);
  // An agent's stream may stop several times, so only what follows the last text counts.
  const last = pieces.at(-1);
  const tail = events.slice(last ? events.indexOf(last.event) : 0);
  const reasons = tail.flatMap(({ json }) => stopReasonOf(json, pointer) ?? []);
  // No later event can make a broken answer whole, though an agent goes on after a call to a tool.
  const reason =
    reasons.find((each) => !FINISHED.test(each) && STOPS.get(each) !== 'tool-call-unanswered') ??
    reasons.at(-1);
  const stop = stopFailure(reason, reply.output, pointer);
  if (stop) return failed(stop.code, stop.message);
  const saysItEnds = !streamEnd && tail.some((event) => isDone(event) || endsAnswer(event.json, pointer));
  const hasEnded = saysItEnds || tail.some((event) => isEndMark(event, options));
  if (!(hasEnded || (streamEnd === false && endsCleanly))) {
    const hint =
      streamEnd === undefined ? ' (if it is whole, set streamEnd to its last event, or to false)' : '';
    return failed('response-incomplete', `The stream was cut off${hint} after: ${events.at(-1)?.data ?? ''}`);
  }
  return last ? reply : failed('output-missing', `No event holds text; the first is: ${events[0]?.data}`);
}

function isError({ name, data, json }: StreamEvent, pointer: string | undefined): boolean {
  return ERROR.test(name) || data.startsWith('[ERROR]') || reportsError(json, pointer);
}
