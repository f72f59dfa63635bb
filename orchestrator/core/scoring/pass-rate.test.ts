import { expect, test } from 'vitest';
import { executorOf, samplesOf } from '../../../test/support/declarations.js';
import { evaluate, prepareEvaluation } from '../../apps/library/core.entry.js';

/** Sample n passes n of its 5 trials. */
function declare(k, fails = (_call) => false) {
  const executor = executorOf((call) =>
    fails(call) ? { failure: { code: 'down' } } : { output: call.trialIndex < call.input ? 'yes' : 'no' },
  );
  return {
    dataset: { datasetId: 'd', samples: samplesOf(6) },
    variants: [{ variantId: 'app', execution: { executor } }],
    experiment: { trials: 5 },
    evaluators: [
      { evaluatorKind: 'pass-at-k', metricId: 'any', sourceMetricId: 'correct', k },
      { evaluatorKind: 'exact-match' },
      { evaluatorKind: 'pass-all-k', metricId: 'all', sourceMetricId: 'correct', k },
    ],
  };
}

test.each([
  [1, 0.5, 0.5],
  [2, (0 + 0.4 + 0.7 + 0.9 + 1 + 1) / 6, (0.1 + 0.3 + 0.6 + 1) / 6],
  [5, 5 / 6, 1 / 6],
])('is the chance over all draws of %i trials', async (k, any, all) => {
  const { analysisResults, report } = await evaluate(declare(k));
  expect(analysisResults['any:app'].estimate).toBeCloseTo(any, 12);
  expect(analysisResults['all:app'].estimate).toBeCloseTo(all, 12);
  expect(report.variants[0].metrics.any.mean).toBeCloseTo(any, 12);
});

test('a sample with fewer than k scores has none, and widens the worst case', async () => {
  const { analysisResults } = await evaluate(
    declare(5, ({ input, trialIndex }) => input === 0 && trialIndex === 0),
  );
  expect(analysisResults['any:app']).toMatchObject({ estimate: 1, unitCount: 5, plannedUnitCount: 6 });
  const { lower, worstCase } = analysisResults['any:app'];
  expect(worstCase.lower).toBeLessThan(lower);
});

test('refuses more draws than trials', async () => {
  await expect(prepareEvaluation(declare(6))).rejects.toThrow(/set experiment.trials to 6/);
});
