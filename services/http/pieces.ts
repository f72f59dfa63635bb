// The text in a stream's events.
import { isObject, resolvePointer } from '../../schemas/json.js';
import type { StreamEvent } from './events.js';
import type { HttpOptions } from './options.js';
import { findOutput } from './thoughts.js';

const END = /^((message|response|stream)[._-])?(done|end|stop|close|completed?|finish(ed)?)$/i;
const KEEP_ALIVE = /^(ping|heartbeat|keep-?alive)$/i;
const MAX_TOKEN_CHARS = 8;

export interface Piece {
  event: StreamEvent;
  text: string;
}

/** `doubt` says why the pieces, once joined, may not be the answer. */
export function readPieces(events: StreamEvent[], options: HttpOptions): { pieces: Piece[]; doubt?: string } {
  const { output: pointer = '', streamEvent, streamText } = options;
  const chosen = events.filter((event) => {
    if (streamEvent ? event.name !== streamEvent : KEEP_ALIVE.test(event.name)) return false;
    if (event.data.trim() === '[DONE]') return false;
    return !isEndMark(event, options) || (pointer ? isObject(event.json) : streamEvent);
  });
  const isJson = pointer !== '' || chosen.every(({ json }) => typeof json === 'string');
  const contentOf = ({ json, data }: StreamEvent) =>
    isJson ? (findOutput(json, options).output ?? undefined) : data;
  const pieces = chosen.flatMap((event) => {
    const text = contentOf(event);
    return typeof text === 'string' && text ? { event, text } : [];
  });
  if (!streamText && closesWithWhole(pieces, options)) pieces.pop();

  const misfit = chosen.find((event) =>
    pointer
      ? (event.data && event.json === undefined) || typeof (contentOf(event) ?? '') !== 'string'
      : isObject(event.json) && event.data !== '{}',
  );
  if (!misfit) {
    const answer = streamText === 'last' ? pieces.slice(-1) : pieces;
    return { pieces: answer, doubt: doubtAbout(answer, options) };
  }
  const cause = pointer
    ? `has no text at ${pointer}; correct output`
    : 'is JSON; point output at its text (or, if the response is no stream, set responseFormat: raw)';
  return { pieces, doubt: `An event ${cause}: ${misfit.data}` };
}

/** A closing event may hold the whole answer once more. After one piece, "done" may also be on the second. */
function closesWithWhole(pieces: Piece[], options: HttpOptions): boolean {
  const last = pieces.at(-1);
  if (!last || !(isEndMark(last.event, options) || (isDone(last.event) && pieces.length > 2))) return false;
  return last.text.trim() === join(pieces.slice(0, -1)).trim();
}

function doubtAbout(pieces: Piece[], { output = '', streamText }: HttpOptions): string | undefined {
  const names = [...new Set(pieces.map(({ event }) => event.name))];
  if (names.length > 1)
    return `The events ${names.join(', ')} all hold text; name the answer's in streamEvent`;
  const before = join(pieces.slice(0, -1)).trim();
  if (streamText || !before) return undefined;
  const last = pieces.at(-1)?.text ?? '';
  const grows = pieces.every(({ text }, at) => text.startsWith(pieces[at - 1]?.text ?? ''));
  if (!grows && !last.startsWith(before) && last.trim() !== before) return undefined;
  // A field named delta is meant to be joined, and tokens such as "1" and "1" repeat by chance.
  const isChance =
    last.length <= MAX_TOKEN_CHARS && !(grows && new Set(pieces.map(({ text }) => text)).size > 2);
  if (/delta/i.test(output) && isChance) return undefined;
  return 'The last event repeats earlier text; set streamText to last if it holds the whole answer, or else to pieces';
}

export const join = (pieces: Piece[]) => pieces.map(({ text }) => text).join('');

export const isDone = ({ json }: StreamEvent) => resolvePointer(json, '/done') === true;

export function isEndMark({ name, data }: StreamEvent, { streamEnd }: HttpOptions): boolean {
  return data.trim() === '[DONE]' || (streamEnd ? name === streamEnd || data === streamEnd : END.test(name));
}
