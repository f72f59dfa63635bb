import { expect, it } from 'vitest';
import { seal } from '../../../test/support/scorers.js';

async function score(output, expected, cutoff) {
  const spec = {
    evaluatorKind: 'retrieval',
    evaluatorId: 'r',
    cutoff,
    ranking: { source: 'output', pointer: '' },
    relevantDocumentIdsPointer: '',
    metricIds: { recallAtK: 'recall', precisionAtK: 'precision', reciprocalRankAtK: 'rr', ndcgAtK: 'ndcg' },
  };
  return Object.values(await seal(spec, [{ expected }]).score({ output }));
}

// pytrec_eval's recall, P, recip_rank and ndcg_cut, on the ranking up to the cutoff.
it.each([
  [[3, 1, 2], { '1': 3, '2': 1, '3': 0 }, 3, [1.0, 0.66666667, 0.5, 0.6590018]],
  [[7, 8, 9, 1], { '1': 3, '9': 2, '4': 2, '5': 1 }, 3, [0.25, 0.33333333, 0.33333333, 0.19004688]],
  [[2, 1], { '1': 1, '2': -1 }, 5, [1.0, 0.2, 0.5, 0.63092975]],
  [[1, 2], { '1': 1, '2': 4, '3': 2 }, 1, [0.33333333, 1.0, 1.0, 0.25]],
  [[5], { '1': 2 }, 2, [0.0, 0.0, 0.0, 0.0]],
])('scores %j against the grades %j at %i', async (ranking, grades, cutoff, reference) => {
  expect(await score(ranking, grades, cutoff)).toEqual(reference.map((value) => expect.closeTo(value, 7)));
});

it('takes a whole number and its text for the same id', async () => {
  expect(await score(['7', 8], [7, '8'], 2)).toEqual([1, 1, 1, 1]);
});
