// promptfoo finds "JSON" loosely: an object in YAML's flow style counts, as does one that lacks its last braces.
import { isScalar, parseDocument, visit } from 'yaml';
import { isObject, type Json, type JsonObject, tryParseJson } from '../../schemas/json.js';

const MAX_LENGTH = 100_000;
const BRACES = /[{}]/g;
const STRINGS_AND_BRACES = /"(?:[^"\\]|\\.)*"|[{}]/g;
const STRINGS_AND_COMMENTS = /"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|:\/\/|\/\/+/g;

export function* jsonObjectsIn(text: string): Generator<JsonObject> {
  for (let at = text.indexOf('{'); at >= 0; ) {
    const rest = text.slice(at, at + MAX_LENGTH);
    const found = strictObject(rest) ?? looseObject(rest);
    if (found) yield found.value;
    at = text.indexOf('{', at + (found?.length ?? 1));
  }
}

function strictObject(text: string) {
  const { length } = spanOf(text, STRINGS_AND_BRACES);
  const value = tryParseJson(text.slice(0, length), JSON.parse);
  return isObject(value) ? { value, length } : undefined;
}

function looseObject(text: string) {
  const { length, unclosed } = spanOf(text, BRACES);
  // YAML would read these as an empty object, and as one with an empty key.
  if (/^\{(\s*\?[ \t]*\}?)?$/.test(text.slice(0, length))) return undefined;
  const source = text
    .slice(0, length)
    .replace(STRINGS_AND_COMMENTS, (token) => (token.startsWith('/') ? '#' : token));
  const value = tryParseJson(source + '}'.repeat(unclosed), parseFlow);
  return isObject(value) ? { value, length } : undefined;
}

/** promptfoo's parser knows dates, and takes neither an unknown tag nor a key that is a date or a collection. */
function parseFlow(source: string): Json {
  const document = parseDocument(source, { uniqueKeys: false, merge: true, customTags: ['timestamp'] });
  let isValid = document.errors.length + document.warnings.length === 0;
  visit(document, {
    Pair(_, { key }) {
      isValid &&= isScalar(key) && !(key.value instanceof Date);
    },
  });
  return isValid ? document.toJS() : null;
}

function spanOf(text: string, tokens: RegExp) {
  let unclosed = 0;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (token === '{') unclosed++;
    if (token === '}' && --unclosed === 0) return { length: index + 1, unclosed };
  }
  return { length: text.length, unclosed };
}
