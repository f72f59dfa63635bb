import fc from 'fast-check';
import { expect, it } from 'vitest';
import { countValues, hasTooManyValues, MAX_VALUES } from './value-count.js';

const valuesOf = (value) =>
  typeof value === 'object' && value !== null
    ? Object.values(value).reduce((sum, part) => sum + valuesOf(part), 1)
    : 1;

it('counts the values that parsing would build', () => {
  const property = fc.property(fc.jsonValue(), fc.nat(2), (value, indent) => {
    expect(countValues(JSON.stringify(value, null, indent))).toBe(valuesOf(value));
  });
  fc.assert(property, { seed: 1, examples: [[['\\', '",[{', { ',': [] }], 0]] });
});

it('draws the line at the limit, and counts nothing in prose or in a string', () => {
  const list = (length) => `[${'{},'.repeat(length - 1)}{}]`;
  expect([MAX_VALUES - 1, MAX_VALUES].map((length) => hasTooManyValues(list(length)))).toEqual([false, true]);
  const many = list(MAX_VALUES);
  expect([`"${many}"`, `["${many}"]`, `[1] says ${many}`].map((text) => hasTooManyValues(text))).toEqual([
    false,
    false,
    false,
  ]);
  expect(hasTooManyValues('['.repeat(3 * MAX_VALUES))).toBe(true);
});
