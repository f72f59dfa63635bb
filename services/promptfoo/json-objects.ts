// promptfoo finds "JSON" loosely: an object in YAML's flow style counts, as does one that lacks its last braces.
import { parse } from 'yaml';
import { isObject, type JsonObject, tryParseJson } from '../../schemas/json.js';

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
  const source = text
    .slice(0, length)
    .replace(STRINGS_AND_COMMENTS, (token) => (token.startsWith('/') ? '#' : token));
  const value = tryParseJson(source + '}'.repeat(unclosed), (flow) =>
    parse(flow, { uniqueKeys: false, logLevel: 'error' }),
  );
  return isObject(value) ? { value, length } : undefined;
}

function spanOf(text: string, tokens: RegExp) {
  let unclosed = 0;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    if (token === '{') unclosed++;
    if (token === '}' && --unclosed === 0) return { length: index + 1, unclosed };
  }
  return { length: text.length, unclosed };
}
