import { expect, test } from 'vitest';
import { fewestUnits, quantileInterval } from './order-statistics.js';
import { createRandom } from './random.js';

const range = { min: -Infinity, max: Infinity };
const ranks = (n) => ({ values: Float64Array.from({ length: n }, (_, at) => n - at), unitCount: n });

test('the ranks are those of the binomial tables', () => {
  expect(quantileInterval(ranks(100), { probability: 0.5, level: 0.95, range })).toEqual({
    estimate: 50.5,
    lower: 40,
    upper: 61,
  });
  expect(quantileInterval(ranks(100), { probability: 0.95, level: 0.95, range })).toMatchObject({
    lower: 90,
    upper: 100,
  });
});

test('an end is open until there are just enough units to place it', () => {
  const options = { probability: 0.95, level: 0.95, range };
  expect(fewestUnits(0.95, 0.95)).toBe(72);
  expect(quantileInterval(ranks(71), options).upper).toBe(Infinity);
  expect(quantileInterval(ranks(72), options).upper).toBe(72);
});

test.each([
  ['one value', 1, 0],
  ['five independent values', 5, 0],
  ['five values that mostly agree', 5, 0.8],
  ['five copies', 5, 1],
])('it covers the p95 of a heavy tail with %s a unit', (_, size, shared) => {
  const random = createRandom(`coverage/${size}/${shared}`);
  let covered = 0;
  for (let round = 0; round < 1000; round++) {
    const values = Array.from({ length: 150 }, random).flatMap((own) =>
      Array.from({ length: size }, () => 1 / (1 - (random() < shared ? own : random()))),
    );
    const pool = { values: Float64Array.from(values), unitCount: 150 };
    const { lower, upper } = quantileInterval(pool, { probability: 0.95, level: 0.95, range });
    if (lower <= 20 && upper >= 20) covered++;
  }
  expect(covered).toBeGreaterThanOrEqual(940);
});
