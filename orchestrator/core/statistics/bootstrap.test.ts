import { expect, test } from 'vitest';
import { bootstrapDifference, bootstrapMean } from './bootstrap.js';

const options = { level: 0.95, resamples: 20_000, seed: 'seed', pause: async () => {} };
const values = Float64Array.from({ length: 40 }, (_, index) => ((index * index) % 17) + index / 10);

// scipy.stats.bootstrap(method='percentile', n_resamples=200000); the draws differ, hence the tolerance.
test('agrees with scipy 1.10', async () => {
  const mean = await bootstrapMean({ values }, options);
  expect(mean).toMatchObject({ lower: expect.closeTo(7.9175, 1), upper: expect.closeTo(11.5, 1) });
  const difference = await bootstrapDifference(
    { values: values.slice(0, 15) },
    { values: values.slice(15) },
    { ...options, resamples: 100_000 },
  );
  expect(difference).toMatchObject({ lower: expect.closeTo(-3.2547, 1), upper: expect.closeTo(4.1507, 1) });
});

test('the seed fixes the result', async () => {
  const run = (seed) => bootstrapMean({ values }, { ...options, resamples: 200, seed });
  expect(await run('a')).toEqual(await run('a'));
  expect(await run('a')).not.toEqual(await run('b'));
});

test.each([
  ['constant values', { values: Float64Array.of(0.3, 0.1 + 0.2, 0.3) }],
  ['constant strata', { values: Float64Array.of(0, 0, 1, 1), strata: Uint32Array.of(0, 0, 1, 1) }],
])('%s give no interval', async (_, units) => {
  expect(await bootstrapMean(units, options)).toEqual({ reasonCode: 'analysis-degenerate-bootstrap' });
});

test('arms are weighted by the planned shares', async () => {
  const strata = Uint32Array.of(0, 0, 1, 1);
  const control = { values: Float64Array.of(0, 2, 0, 2), strata };
  const treatment = { values: Float64Array.of(0, 2, 10, 12), strata };
  const result = await bootstrapDifference(control, treatment, { ...options, stratumShares: [0.75, 0.25] });
  expect(result.estimate).toBe(2.5);
});

test('a long bootstrap can be cancelled at a pause', async () => {
  const pause = () => Promise.reject(new Error('cancelled'));
  await expect(bootstrapMean({ values }, { ...options, pause })).rejects.toThrow('cancelled');
});
