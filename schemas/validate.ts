import type { Static, TSchema } from '@sinclair/typebox';
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { closest, distance } from 'fastest-levenshtein';
import { InputError, type Issue, type Path } from './errors.js';
import { digestBytes, isObject, pointerKey } from './json.js';
import { precompiled } from './precompiled.js';

const MAX_ISSUES = 10;

// Our own schemas are checked against the meta-schema by a test, not at every start.
export const AJV_OPTIONS = {
  strict: true,
  strictRequired: false,
  discriminator: true,
  allowUnionTypes: true,
  validateSchema: false,
  meta: false,
};
let ajv: Ajv | undefined;

/** For the build, which compiles them. */
export const schemasInUse: TSchema[] = [];
export const keyOfSchema = (schema: TSchema): string => digestBytes(JSON.stringify(schema));

/** A check that also says all that is wrong. ajv keeps it for the next time. */
function compile(schema: TSchema): ValidateFunction {
  ajv ??= new Ajv({ ...AJV_OPTIONS, allErrors: true, verbose: true, code: { optimize: false } });
  return ajv.compile(schema);
}

export interface Validator<T> {
  is(value: unknown): value is T;
  /** Returns the value untouched, or throws an `InputError` whose paths start with `root`. */
  parse(value: unknown, root?: Path): T;
}

export function createValidator<S extends TSchema>(schema: S): Validator<Static<S>> {
  schemasInUse.push(schema);
  let check: ((value: unknown) => boolean) | undefined;
  const is = (value: unknown): value is Static<S> => {
    check ??= precompiled[keyOfSchema(schema)]?.() ?? compile(schema);
    return check(value);
  };
  return {
    is,
    parse(value, root = []) {
      if (is(value)) return value;
      const explain = compile(schema);
      explain(value);
      const errors = (explain.errors ?? []).filter(isWorthSaying).slice(0, MAX_ISSUES);
      throw new InputError(errors.map((error) => toIssue(error, root)));
    },
  };
}

/** "Did you mean" where one name is close, and otherwise the names to choose from. */
export function suggest(name: string, known: readonly string[]): string {
  if (known.length === 0) return 'none is declared';
  const nearest = closest(name, known);
  if (distance(name.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, name.length / 3))
    return `did you mean "${nearest}"?`;
  return `the nearest is "${nearest}"${known.length > 1 ? ` (valid: ${known.slice(0, 40).join(', ')})` : ''}`;
}

/** `if` only repeats its branch, and `required` already reports a missing tag. */
function isWorthSaying({ keyword, params }: ErrorObject): boolean {
  return keyword !== 'if' && !(keyword === 'discriminator' && params.tagValue === undefined);
}

function toIssue(error: ErrorObject, root: Path): Issue {
  const { keyword, params, parentSchema, data } = error;
  const keys = error.instancePath.split('/').slice(1).map(pointerKey);
  const path = [...root, ...keys.map((key) => (/^\d+$/.test(key) ? Number(key) : key))];
  const invalid = (message: string, at: Path = path): Issue => ({
    path: at,
    reasonCode: 'invalid-value',
    message,
  });
  switch (keyword) {
    case 'additionalProperties': {
      const known = Object.keys(parentSchema?.properties ?? {});
      const message = `unknown field; ${suggest(params.additionalProperty, known)}`;
      return { path: [...path, params.additionalProperty], reasonCode: 'unsupported-field', message };
    }
    case 'required':
      return invalid(`needs the field "${params.missingProperty}"; add it`);
    case 'discriminator': {
      const members: { properties: Record<string, { const: string }> }[] = parentSchema?.oneOf;
      const known = members.map((member) => String(member.properties[params.tag]?.const));
      return invalid(`unknown value; ${suggest(String(params.tagValue), known)}`, [...path, params.tag]);
    }
    case 'enum':
      return invalid(`unknown value; ${suggest(String(data), params.allowedValues)}`);
    case 'const':
      return invalid(`must be ${JSON.stringify(params.allowedValue)}`);
    case 'type': {
      const fix =
        params.type === 'string' && !isObject(data) && !Array.isArray(data) && data !== null
          ? '; put it in quotes'
          : '';
      return invalid(`must be of type ${params.type}${fix}`);
    }
    case 'pattern':
      return invalid(`must be ${parentSchema?.title ?? `text that matches ${params.pattern}`}`);
    default:
      return invalid(error.message ?? 'is not valid');
  }
}
