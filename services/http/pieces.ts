// The text in a stream's events.
import { isObject, resolvePointer } from '../../schemas/json.js';
import type { StreamEvent } from './events.js';
import type { HttpOptions } from './options.js';

const END = /^((message|response|stream)[._-])?(done|end|stop|close|completed?|finish(ed)?)$/i;
const KEEP_ALIVE = /^(ping|heartbeat|keep-?alive)$/i;

export interface Piece {
  event: StreamEvent;
  text: string;
}

/** `doubt` says why the pieces, once joined, may not be the answer. */
export function readPieces(events: StreamEvent[], options: HttpOptions): { pieces: Piece[]; doubt?: string } {
  const { output: pointer = '', streamEvent } = options;
  const chosen = events.filter((event) => {
    if (streamEvent ? event.name !== streamEvent : KEEP_ALIVE.test(event.name)) return false;
    if (event.data.trim() === '[DONE]') return false;
    return !isEndMark(event, options) || (pointer ? isObject(event.json) : streamEvent);
  });
  const isJson = pointer !== '' || chosen.every(({ json }) => typeof json === 'string');
  const contentOf = ({ json, data }: StreamEvent) =>
    isJson ? (resolvePointer(json, pointer) ?? undefined) : data;
  const pieces = chosen.flatMap((event) => {
    const text = contentOf(event);
    return typeof text === 'string' && text ? { event, text } : [];
  });
  const last = pieces.at(-1);
  // A closing event may hold the whole answer once more.
  if (
    last &&
    (isEndMark(last.event, options) || isDone(last.event)) &&
    last.text === join(pieces.slice(0, -1))
  )
    pieces.pop();

  const misfit = chosen.find((event) =>
    pointer
      ? (event.data && event.json === undefined) || typeof (contentOf(event) ?? '') !== 'string'
      : isObject(event.json) && event.data !== '{}',
  );
  if (!misfit) return { pieces, doubt: doubtAbout(pieces) };
  const cause = pointer ? `has no text at ${pointer}; correct output` : 'is JSON; point output at its text';
  return { pieces, doubt: `An event ${cause}: ${misfit.data}` };
}

function doubtAbout(pieces: Piece[]): string | undefined {
  const names = [...new Set(pieces.map(({ event }) => event.name))];
  if (names.length > 1)
    return `The events ${names.join(', ')} all hold text; name the answer's in streamEvent`;
  const grows = pieces.every(({ text }, at) => text.startsWith(pieces[at - 1]?.text ?? ''));
  if (grows && new Set(pieces.map(({ text }) => text)).size > 2)
    return 'Each event repeats the text so far; have only the new text sent';
  return undefined;
}

export const join = (pieces: Piece[]) => pieces.map(({ text }) => text).join('');

export const isDone = ({ json }: StreamEvent) => resolvePointer(json, '/done') === true;

export function isEndMark({ name, data }: StreamEvent, { streamEnd }: HttpOptions): boolean {
  return data.trim() === '[DONE]' || (streamEnd ? name === streamEnd || data === streamEnd : END.test(name));
}
