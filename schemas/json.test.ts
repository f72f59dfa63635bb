import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalJson, parseJson, resolvePointer } from './json.js';

test('keys sort by UTF-16 code unit, and numbers take their shortest form', () => {
  const value = { '\u{1F600}': 1e21, '\uFB33': -0, 10: 4.5, 9: [1e-7, null], a: '\u0000\n/é' };
  expect(canonicalJson(value)).toBe(
    '{"10":4.5,"9":[1e-7,null],"a":"\\u0000\\n/é","\u{1F600}":1e+21,"\uFB33":0}',
  );
});

test('canonical text ignores key order and reads back as the same value', () => {
  const reversed = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      const text = canonicalJson(value);
      expect(canonicalJson(JSON.parse(text, reversed))).toBe(text);
      expect(parseJson(text)).toEqual(JSON.parse(JSON.stringify(value)));
    }),
    { seed: 1 },
  );
});

test.each([
  [{ a: [Number.NaN] }, /a\[0\]: is not JSON/],
  [{ a: new Date(0) }, /a: is not JSON/],
  [[undefined], /\[0\]: is not JSON/],
  [{ a: '\uD800' }, /a: holds a lone surrogate/],
  [JSON.parse(`${'['.repeat(200)}${']'.repeat(200)}`), /nested over 128 levels/],
])('what JSON cannot hold is refused at its place (%#)', (value, message) => {
  expect(() => canonicalJson(value)).toThrow(message);
});

test('an integer that would be rounded is refused, and its digits in a string are not', () => {
  expect(() => parseJson('{"id":9007199254740993}')).toThrow(/past 2\^53/);
  expect(parseJson('["a\\"9007199254740993",0.12345678901234567890]')).toHaveLength(2);
});

test('a pointer reaches only what the value itself holds', () => {
  const value = { 'a/b': [{ '~': 1 }] };
  expect(
    ['/a~1b/0/~0', '/a~1b/00', '/a~1b/length', '/constructor'].map((pointer) =>
      resolvePointer(value, pointer),
    ),
  ).toEqual([1, undefined, undefined, undefined]);
});
