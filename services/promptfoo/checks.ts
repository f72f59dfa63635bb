// The assertions that need neither code nor a model. None trims a text or evens out its characters, as ours do.
import { isDeepStrictEqual } from 'node:util';
import { Ajv, type ValidateFunction } from 'ajv';
import formats from 'ajv-formats';
import { distance } from 'fastest-levenshtein';
import { isObject, type Json, resolvePointer, tryParseJson } from '../../schemas/json.js';
import type { Assertion } from '../../schemas/promptfoo.js';
import { jsonObjectsIn } from './json-objects.js';
import { Unscored } from './outcome.js';

type Check = (text: string, assertion: Assertion, facts: Json) => boolean;

const contains =
  (quantifier: 'every' | 'some', fold = (text: string) => text): Check =>
  (text, { value }) =>
    [value].flat()[quantifier]((part) => fold(text).includes(fold(String(part))));

const lower = (text: string) => text.toLowerCase();
const parsed = (text: string) => tryParseJson(text, JSON.parse);

const validators = new Map<string, ValidateFunction>();

function fits(schema: Json | undefined, value: Json): boolean {
  if (!isObject(schema)) return true;
  const key = JSON.stringify(schema);
  const validate = validators.get(key) ?? formats.default(new Ajv({ strict: false })).compile(schema);
  validators.set(key, validate);
  return validate(value);
}

const atMost =
  (pointer: string, code: string): Check =>
  (_, { threshold }, facts) => {
    const value = resolvePointer(facts, pointer);
    if (typeof value !== 'number') throw new Unscored(code);
    return value <= Number(threshold);
  };

export const CHECKS = new Map<string, Check>(
  Object.entries({
    contains: contains('every'),
    'contains-all': contains('every'),
    'contains-any': contains('some'),
    icontains: contains('every', lower),
    'icontains-all': contains('every', lower),
    'icontains-any': contains('some', lower),
    equals: (text, { value }) =>
      typeof value === 'object' ? isDeepStrictEqual(value, parsed(text)) : String(value) === text,
    'starts-with': (text, { value }) => text.startsWith(String(value)),
    regex: (text, { value }) => new RegExp(String(value)).test(text),
    levenshtein: (text, { value, threshold = 5 }) => distance(text, String(value)) <= threshold,
    'word-count'(text, { value }) {
      const { min = 0, max = Infinity } = isObject(value) ? value : { min: value, max: value };
      const count = text.match(/\S+/g)?.length ?? 0;
      return count >= Number(min) && count <= Number(max);
    },
    'is-json'(text, { value: schema }) {
      const value = parsed(text);
      return value !== undefined && fits(schema, value);
    },
    'contains-json': (text, { value }) => [...jsonObjectsIn(text)].some((found) => fits(value, found)),
    latency: atMost('/timing/activeDurationMs/value', 'latency-unavailable'),
    cost: atMost('/usage/providerCost/byCurrency/USD', 'provider-cost-unavailable'),
  } satisfies Record<string, Check>),
);
