import { isObject, type Json, tryParseJson } from '../../../schemas/json.js';
import { assertFewValues } from '../../../schemas/value-count.js';
import { straighten } from './criteria/typography.js';
import { sameJson } from './observation.js';

/**
 * Whether two values give the same answer, at any depth. Typography and whitespace around a text do not count,
 * and a text equals the number, boolean, list or object that it spells.
 */
export function sameAnswer(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (typeof a === 'string') return spells(a.trim(), b);
  if (typeof b === 'string') return spells(b.trim(), a);
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameAnswer(item, b[at]));
  if (!isObject(a) || !isObject(b)) return false;
  const keys = Object.keys(a);
  return (
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && sameAnswer(a[key], b[key]))
  );
}

function spells(text: string, value: Json | undefined): boolean {
  if (typeof value === 'string') return sameText(text, value.trim());
  if (typeof value === 'object' && value !== null) return sameAnswer(readStructure(text), value);
  // Spreadsheets write TRUE, and Python writes True.
  if (typeof value === 'boolean') return text.toLowerCase() === String(value);
  if (typeof value !== 'number' || Number(text) !== value) return false;
  // A whole number past 2^53 may be what is left of another id.
  if (/^-?\d+$/.test(text) && !Number.isSafeInteger(value)) return false;
  // `Number` also rounds, and reads "" and "0x10".
  return significantDigits(text) === significantDigits(String(value));
}

/** A CSV file's gold is always text, and so is a model's answer. */
function sameText(a: string, b: string): boolean {
  if (plainSpelling(a) === plainSpelling(b)) return true;
  // Inside a list or an object, both texts say what type each value has.
  const [first, second] = [readStructure(a), readStructure(b)];
  return (
    first !== undefined && sameAnswer(first, second) && sameJson(typesOf(first), typesOf(second ?? null))
  );
}

/** Data frames write 4 as "4.0". No other text is read as a number, since "3.10" may be a version and "007" a code. */
function plainSpelling(text: string): string {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase();
  return straighten(text.normalize()).replace(/^(-?(?:0|[1-9]\d*))\.0$/, '$1');
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|'([^'\\]*(?:\\.[^'\\]*)*)('?)|[\w.+-]+/gs;
const PYTHON = new Map(Object.entries({ True: 'true', False: 'false', None: 'null' }));

/** The list or object that a text spells, in JSON or as Python prints it into a CSV file. */
export function readStructure(text: string): Json | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  assertFewValues(text);
  const json = text.replace(TOKEN, (token, quoted: string, closing?: string) => {
    if (closing)
      return `"${quoted.replace(/\\.|"/gs, (each) => (each === "\\'" ? "'" : each === '"' ? '\\"' : each))}"`;
    if (!/^[-+.]?\d/.test(token)) return PYTHON.get(token) ?? token;
    // What a number would not keep, such as 007 or a long id, stays text.
    return spells(token, Number(token)) ? String(Number(token)) : `"${token}"`;
  });
  return tryParseJson(json, JSON.parse);
}

/** A leading zero or plus sign marks a code or a telephone number. */
const DECIMAL = /^-?(?=\.?\d)(0|[1-9]\d*)?(?:\.(\d+))?(?:e[-+]?\d+)?$/i;

function significantDigits(text: string): string | undefined {
  const [match, whole = '', fraction = ''] = DECIMAL.exec(text) ?? [];
  return match && (/[1-9](?:\d*[1-9])?/.exec(whole + fraction)?.[0] ?? '0');
}

const typesOf = (structure: Json): Json =>
  JSON.parse(JSON.stringify(structure, (_, value) => (typeof value === 'object' ? value : typeof value)));
