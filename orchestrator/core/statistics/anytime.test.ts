import fc from 'fast-check';
import { expect, test } from 'vitest';
import { anytimeInterval, createAnytimeTest } from './anytime.js';
import { createRandom } from './random.js';

const options = { level: 0.95, bounds: { min: -1, max: 1 } };

test('the test and the interval agree on every prefix, however the values are ordered', () => {
  const value = fc.oneof(fc.constantFrom(-1, 0, 1), fc.double({ min: -1, max: 1, noNaN: true }));
  const streaks = fc.array(fc.tuple(value, fc.integer({ min: 1, max: 25 })), { minLength: 1, maxLength: 4 });
  const boundaries = fc.constantFrom(-1.5, -1, -0.33, 0, 0.07, 0.71, 1, 1.5);
  const seen = new Set();
  fc.assert(
    fc.property(streaks, boundaries, (streaks, boundary) => {
      const values = Float64Array.from(streaks.flatMap(([value, count]) => Array(count).fill(value)));
      const sequential = createAnytimeTest(boundary, options);
      values.forEach((value, index) => {
        sequential.add(value);
        const { estimate, lower, upper } = anytimeInterval(values.subarray(0, index + 1), options);
        expect(-1 <= lower && lower <= estimate && estimate <= upper && upper <= 1 && lower < upper).toBe(
          true,
        );
        expect([sequential.above, sequential.below]).toEqual([lower > boundary, upper < boundary]);
        seen.add(`${sequential.above} ${sequential.below}`);
      });
    }),
    { seed: 1, numRuns: 150 },
  );
  expect(seen.size).toBe(3);
});

test.each([0.02, 0.3, 0.5])('looking after every value rarely ever excludes a true rate of %f', (rate) => {
  const random = createRandom(`rate ${rate}`);
  let wrong = 0;
  for (let run = 0; run < 1000; run++) {
    const sequential = createAnytimeTest(rate, { level: 0.95, bounds: { min: 0, max: 1 } });
    for (let n = 0; n < 500 && !sequential.above && !sequential.below; n++)
      sequential.add(+(random() < rate));
    wrong += +(sequential.above || sequential.below);
  }
  expect(wrong).toBeGreaterThan(0);
  expect(wrong).toBeLessThanOrEqual(50);
});

test('values that contradict each other settle nothing between them', () => {
  const { lower, upper } = anytimeInterval(new Float64Array(300).fill(1).fill(-1, 50), options);
  expect(lower).toBeLessThan(-0.5);
  expect(upper).toBeGreaterThan(0.5);
});

test('the interval keeps narrowing on long runs', () => {
  const random = createRandom('long');
  const values = Float64Array.from({ length: 100_000 }, () => (random() < 0.6 ? 1 : -1));
  const { lower, upper } = anytimeInterval(values, options);
  expect(lower < 0.2 && upper > 0.2).toBe(true);
  expect(upper - lower).toBeLessThan(0.03);
});

test('no values give no interval', () => {
  expect(anytimeInterval(new Float64Array(), options)).toEqual({ reasonCode: 'analysis-no-observed-values' });
});
