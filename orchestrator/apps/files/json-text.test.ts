import fc from 'fast-check';
import { expect, it } from 'vitest';
import { MAX_DEPTH } from '../../../schemas/json.js';
import { parseJsonText } from './json-text.js';

const mostly = (usual, rare) => fc.oneof({ arbitrary: usual, weight: 20 }, { arbitrary: rare, weight: 1 });
const among = (usual, rare) => mostly(fc.constantFrom(...usual), fc.constantFrom(...rare));

const space = among(['', '', ' ', '\t', '\r\n'], ['', '\n', '\ufeff', '\u00a0', '\v', '\u2028', '/**/']);
const piece = among(
  ['a', '\\u0061', ':', '\\"', '\\\\', '\\n', '😀', '\\ud83d\\ude00', '__proto__', '1', '\u2028', '\x7f'],
  ['\\u003a', '\\u003A', '\\\\u003a', '\\ud83d', '\ude00', '\t', '\\x'],
);
const string = fc.array(piece, { maxLength: 2 }).map((pieces) => `"${pieces.join('')}"`);
const literal = among(
  ['0', '-0', '1.5', '1E+2', '1e-999', '9007199254740991', 'true', 'null'],
  ['9007199254740992', '-9007199254740993', '9007199254740993.0', '1e300', '1e999', '01', '1.', 'NaN'],
);
const { value } = fc.letrec((tie) => ({
  value: fc
    .tuple(space, fc.oneof({ maxDepth: 3 }, literal, string, tie('array'), tie('object'), tie('object')))
    .map((parts) => parts.join('')),
  array: fc.array(tie('value'), { maxLength: 3 }).map((items) => `[${items}]`),
  object: fc
    .array(fc.tuple(string, space, tie('value')), { maxLength: 4 })
    .map((pairs) => `{${pairs.map(([key, gap, item]) => `${key}${gap}:${item}`)}}`),
}));
const depth = mostly(fc.constant(0), fc.integer({ min: MAX_DEPTH - 4, max: MAX_DEPTH }));

function outcomeOf(text) {
  try {
    return { value: parseJsonText(text, 'f')[0] };
  } catch (error) {
    return { issues: error.issues };
  }
}

it('reads and refuses the same with the native parser as token by token', () => {
  const reasons = new Set();
  const agree = (inner, levels) => {
    const text = `${'['.repeat(levels)}${inner}${']'.repeat(levels)}`;
    // An escaped colon anywhere in a text makes it be read token by token.
    const slow = outcomeOf(`[${text},"\\u003a"]`);
    expect(outcomeOf(`[${text},"\\u0061"]`)).toEqual(slow);
    reasons.add(slow.issues?.[0].reasonCode ?? 'none');
  };
  fc.assert(fc.property(value, depth, agree), { seed: 1, numRuns: 3000 });
  expect([...reasons].sort().join(' ')).toBe(
    'duplicate-key invalid-syntax lone-surrogate none not-finite too-deep unsafe-integer',
  );
});

it.each(['\\u003a', '\\u003A'])('finds a duplicate key whose lost colon %s makes up for', (colon) => {
  expect(() => parseJsonText(`{"a":1,"a":"${colon}"}`, 'f')).toThrow('is a duplicate key');
});
