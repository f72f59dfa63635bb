import { type Static, type TObject, type TProperties, type TSchema, Type } from '@sinclair/typebox';
import type { Json, JsonObject } from './json.js';

export const strict = <P extends TProperties>(properties: P) =>
  Type.Object(properties, { additionalProperties: false });

/** Descriptions become editor hints and the generated reference. */
export const about = <T extends TSchema>(schema: T, description: string): T => ({ ...schema, description });

export const optional = <T extends TSchema>(schema: T, description?: string) =>
  Type.Optional(description ? about(schema, description) : schema);

export const choice = <const V extends string>(...values: V[]) =>
  Type.Unsafe<V>({ type: 'string', enum: values });

export const literal = Type.Literal;

export const list = <T extends TSchema>(item: T, minItems = 0) =>
  Type.Array(item, minItems ? { minItems } : {});

export const distinct = <T extends TSchema>(item: T) => Type.Array(item, { minItems: 1, uniqueItems: true });

export const mapOf = <T extends TSchema>(value: T) =>
  Type.Unsafe<Record<string, Static<T>>>({ type: 'object', additionalProperties: value });

/** A union that one property selects, so that errors speak only of the selected member. */
export const tagged = <M extends TObject[]>(tag: string, ...members: M) =>
  Type.Unsafe<Static<M[number]>>({
    type: 'object',
    required: [tag],
    discriminator: { propertyName: tag },
    oneOf: members,
  });

export const id = Type.String({ minLength: 1, maxLength: 256 });
export const text = Type.String();
export const nonBlank = Type.String({ pattern: '\\S', title: 'text that is not blank' });
export const CODE_PATTERN = /^[\w.:-]{1,80}$/;
export const code = Type.String({
  pattern: CODE_PATTERN.source,
  title: 'a code of up to 80 letters, digits and _.:-',
});
export const digest = Type.String({ pattern: '^sha256:[0-9a-f]{64}$', title: '"sha256:" and 64 hex digits' });
export const pointer = Type.String({
  pattern: '^(/([^~/]|~[01])*)*$',
  title: 'a JSON pointer, such as "/answer" or ""',
});
export const timestamp = Type.String({ pattern: '^\\d{4}-\\d\\d-\\d\\dT[\\d:.]+Z$', title: 'a UTC time' });
export const flag = Type.Boolean();
export const number = Type.Number();
export const nonNegative = Type.Number({ minimum: 0 });
export const positive = Type.Number({ exclusiveMinimum: 0 });
export const count = Type.Integer({ minimum: 0 });
export const integer = (minimum: number, maximum = 2 ** 31 - 1) => Type.Integer({ minimum, maximum });
export const json = Type.Unsafe<Json>({});
export const jsonObject = Type.Unsafe<JsonObject>({ type: 'object' });

export const CLASSIFICATIONS = ['public', 'sensitive', 'secret', 'gold'] as const;
export const classification = choice(...CLASSIFICATIONS);
export type Classification = Static<typeof classification>;

export function exceeds(classification: Classification, ceiling: Classification): boolean {
  return CLASSIFICATIONS.indexOf(classification) > CLASSIFICATIONS.indexOf(ceiling);
}

export const money = strict({
  amount: nonNegative,
  currency: Type.String({ pattern: '^[A-Z]{3}$', title: 'three capitals, such as USD' }),
});
