import { type Json, tryParseJson } from './json.js';

/** A fence closes at the end of a line, where no JSON string can be open. One that never closes runs to the end. */
const BLOCK = /(`{3,8}|~{3,8})[ \t]?([a-z][\w+-]*)?(.*?)(\1[ \t]*$|(?!.))/gims;

function structureOf(text: string): Json | undefined {
  const value = tryParseJson(text);
  return typeof value === 'object' && value !== null ? value : undefined;
}

/**
 * The object or list that a text is, or that its one fenced JSON block holds. Blocks in other languages and
 * prose around it are passed over. A second block leaves it open which is meant, so there is no value.
 */
export function readJsonIn(text: string): Json | undefined {
  const whole = structureOf(text);
  if (whole) return whole;
  const blocks = Array.from(text.matchAll(BLOCK)).filter(([, , language, body = '']) =>
    language ? language.toLowerCase() === 'json' : /^\s*[[{]/.test(body),
  );
  const [, , , body = '', closing] = blocks[0] ?? [];
  return blocks.length === 1 && closing ? structureOf(body) : undefined;
}
