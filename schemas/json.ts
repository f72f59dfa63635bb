import { hash } from 'node:crypto';
import { type Path, refuse } from './errors.js';
import { assertFewValues } from './value-count.js';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export const MAX_DEPTH = 128;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * The RFC 8785 text of a value. Properties that are `undefined` count as absent; whatever else
 * JSON cannot hold exactly is refused at its path, which starts with `root`.
 */
export function canonicalJson(value: unknown, root: Path = []): string {
  return write(value, [...root]);
}

function write(value: unknown, path: (string | number)[]): string {
  if (typeof value === 'string') return quote(value, path);
  if (value === null || typeof value === 'boolean' || Number.isFinite(value)) return String(value);
  if (path.length > MAX_DEPTH)
    refuse(path.slice(0, 8), `is nested over ${MAX_DEPTH} levels deep; flatten it`, 'too-deep');
  let text = '';
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) {
      path.push(index);
      text += (index ? ',' : '') + write(value[index], path);
      path.pop();
    }
    return `[${text}]`;
  }
  if (!isObject(value) || (Object.getPrototypeOf(value) ?? Object.prototype) !== Object.prototype) {
    refuse(
      path,
      'is not JSON; use a finite number, string, boolean, null, array or plain object',
      'not-json',
    );
  }
  for (const key of sortedKeys(value)) {
    if (value[key] === undefined) continue;
    const name = quote(key, path);
    path.push(key);
    text += `${text && ','}${name}:${write(value[key], path)}`;
    path.pop();
  }
  return `{${text}}`;
}

/** Stored values are in order already, and a sort costs more than the rest of a small object. */
function sortedKeys(value: JsonObject): string[] {
  const keys = Object.keys(value);
  return keys.every((key, at) => at === 0 || (keys[at - 1] as string) < key) ? keys : keys.sort();
}

const NEEDS_CARE = /[^ !#-[\]-\ud7ff\ue000-\uffff]/;

function quote(text: string, path: Path): string {
  if (!NEEDS_CARE.test(text)) return `"${text}"`;
  if (!text.isWellFormed())
    refuse(
      [...path],
      'holds a lone surrogate, half of a Unicode character; complete or remove it',
      'lone-surrogate',
    );
  return JSON.stringify(text);
}

const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(\.\d+)?([eE][+-]?\d+)?/g;

/** `JSON.parse`, except that an integer which a double would round is refused, and so are too many values. */
export function parseJson(text: string): Json {
  assertFewValues(text);
  const value: Json = JSON.parse(text);
  if (typeof value === 'string' || !/\d{16}/.test(text)) return value;
  for (const [token, fraction, exponent] of text.matchAll(stringOrNumber)) {
    if (token[0] === '"' || fraction || exponent || String(Number(token)) === token) continue;
    if (!Number.isSafeInteger(Number(token))) {
      refuse(
        [],
        'holds an integer past 2^53, which would be rounded; write it as a string',
        'unsafe-integer',
      );
    }
  }
  return value;
}

/** Too many values are still refused, since such a text may well be JSON. */
export function tryParseJson(text: string, parse: (text: string) => Json = parseJson): Json | undefined {
  assertFewValues(text);
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** Text as it is, and any other value in its RFC 8785 form. */
export function asText(value: Json): string {
  return typeof value === 'string' ? value : canonicalJson(value);
}

export function digestBytes(bytes: string | Uint8Array): string {
  return `sha256:${hash('sha256', bytes)}`;
}

export function digestJson(value: unknown): string {
  return digestBytes(canonicalJson(value));
}

// The Core hashes a dataset piece by piece, and may not import `node:crypto`, which also has random sources.
export { createHash, hash } from 'node:crypto';

export const pointerKey = (token: string) => token.replaceAll('~1', '/').replaceAll('~0', '~');

/** The value at an RFC 6901 pointer, or `undefined` where there is none. */
export function resolvePointer(root: Json | undefined, pointer: string): Json | undefined {
  let value = root;
  for (const token of pointer.split('/').slice(1)) {
    const key = pointerKey(token);
    if (Array.isArray(value)) value = /^(0|[1-9]\d*)$/.test(key) ? value[Number(key)] : undefined;
    else value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}
