// The rules of OpenAI's strict structured outputs, which answers a schema that breaks one with HTTP 400.
// Its size limits are left out, since they keep rising.
import type { Path } from '../../../schemas/errors.js';
import { isObject, type Json, type JsonObject, resolvePointer } from '../../../schemas/json.js';

const UNSUPPORTED = [
  'allOf',
  'oneOf',
  'not',
  'if',
  'then',
  'else',
  'dependencies',
  'dependentRequired',
  'dependentSchemas',
  'contains',
  'propertyNames',
  'uniqueItems',
  'unevaluatedItems',
  'unevaluatedProperties',
];
const TYPED_BY = ['type', 'anyOf', '$ref', 'enum', 'const'];

export interface Breach {
  at: Path;
  problem: string;
}

export function findStrictBreach(root: JsonObject): Breach | undefined {
  if (root.type !== 'object' || root.anyOf)
    return { at: [], problem: 'must have type "object" and no anyOf; wrap it in an object' };
  for (const [schema, at] of subschemas(root, [])) {
    const problem = isObject(schema) ? problemOf(schema, root) : 'must be one schema with a type';
    if (problem) return { at, problem };
  }
  return undefined;
}

function* subschemas(schema: Json, at: Path): Generator<[Json, Path]> {
  yield [schema, at];
  if (!isObject(schema)) return;
  if (schema.items !== undefined) yield* subschemas(schema.items, [...at, 'items']);
  for (const keyword of ['properties', 'anyOf', '$defs', 'definitions']) {
    const children = schema[keyword];
    if (typeof children !== 'object' || children === null) continue;
    for (const [key, child] of Object.entries(children))
      yield* subschemas(child, [...at, keyword, Array.isArray(children) ? Number(key) : key]);
  }
}

function problemOf(schema: JsonObject, root: JsonObject): string | undefined {
  const unsupported = UNSUPPORTED.find((keyword) => keyword in schema);
  if (unsupported) return `has "${unsupported}"; ${unsupported === 'oneOf' ? 'use anyOf' : 'remove it'}`;
  if (!TYPED_BY.some((keyword) => keyword in schema)) return 'has no type; add one';
  const { $ref } = schema;
  if (typeof $ref === 'string' && !$ref.includes('%') && !($ref[0] === '#' && resolvePointer(root, $ref)))
    return `refers to ${$ref}, which is not in this schema; define it under $defs`;
  const types = [schema.type].flat();
  if (types.includes('array') && schema.items === undefined) return 'is an array with no items; add them';
  if (!types.includes('object')) return undefined;
  if (schema.additionalProperties !== false) return 'needs additionalProperties: false; add it';
  const names = new Set(Object.keys(isObject(schema.properties) ? schema.properties : {}));
  const required = new Set([schema.required ?? []].flat());
  const optional = [...names].find((name) => !required.has(name));
  if (optional !== undefined)
    return `leaves "${optional}" out of required; list it, and add "null" to its type if it is optional`;
  const stray = [...required].find((name) => typeof name !== 'string' || !names.has(name));
  return stray === undefined ? undefined : `requires ${JSON.stringify(stray)}, which is no property; add it`;
}
