import { expect, test } from 'vitest';
import { quantile } from './quantile.js';

// numpy.quantile
test.each([
  [0, 1],
  [0.1, 1.4],
  [0.5, 4],
  [0.9, 12.8],
  [1, 16],
])('the quantile at %f is %f', (probability, expected) => {
  expect(quantile([1, 2, 4, 8, 16], probability)).toBeCloseTo(expected, 12);
});

test('extreme values do not overflow', () => {
  expect(quantile([-1.7e308, 1.7e308], 0.5)).toBe(0);
});

test('no values have no quantile', () => {
  expect(() => quantile([], 0.5)).toThrow(RangeError);
});
