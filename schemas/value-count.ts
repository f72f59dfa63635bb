// Three bytes of JSON can become an object of twenty times that size, so values are counted before parsing.
import { InputError, refuse } from './errors.js';

/** In one reply, one sample or one request. Each list, object, text, number, boolean and null is a value. */
export const MAX_VALUES = 1_000_000;

export const TOO_MANY_VALUES = 'holds over 1,000,000 values';

export function assertFewValues(text: string): void {
  if (hasTooManyValues(text)) refuse([], `${TOO_MANY_VALUES}; split it`, 'too-many-values');
}

export const isTooManyValues = (error: unknown): boolean =>
  error instanceof InputError && error.issues[0]?.reasonCode === 'too-many-values';

/** Each value but the first takes two characters, so short texts need no counting. */
export function hasTooManyValues(text: string, limit = MAX_VALUES): boolean {
  return text.length > 2 * limit && countValues(text, limit) > limit;
}

/** The values in the JSON that starts this text, or some number past `limit`. It builds nothing. */
export function countValues(text: string, limit = MAX_VALUES): number {
  if (!/^\s*[[{]/.test(text)) return 1;
  let count = 1;
  let depth = 0;
  let isJustOpened = false;
  for (let at = 0; at < text.length && count <= limit; at++) {
    const character = text[at] as string;
    if (character <= ' ') continue;
    const closes = character === ']' || character === '}';
    if (character === ',' || (isJustOpened && !closes)) count++;
    isJustOpened = character === '[' || character === '{';
    if (isJustOpened) depth++;
    else if (closes && --depth === 0) break;
    else if (character === '"')
      for (at++; at < text.length && text[at] !== '"'; at++) if (text[at] === '\\') at++;
  }
  return count;
}
