import { expect, test } from 'vitest';
import { executorOf, samplesOf } from '../../../test/support/declarations.js';
import { evaluate } from '../../apps/library/core.entry.js';

async function race(skills, decision, fails = (_call) => false) {
  const executor = executorOf((call) => (fails(call) ? { failure: { code: 'down' } } : undefined));
  const { report } = await evaluate({
    dataset: { datasetId: 'd', samples: samplesOf(400) },
    variants: skills.map((skill, at) => ({
      variantId: `v${at}`,
      execution: { executor, config: { skill } },
    })),
    evaluators: [{ evaluatorKind: 'exact-match' }],
    decision: { decisionKind: 'best-variant', metricId: 'correct', ...decision },
  });
  return {
    ...report.decision,
    calls: skills.map((_, at) => executor.calls.filter(({ variantId }) => variantId === `v${at}`).length),
  };
}

test('a race drops a clear loser first, and stops paying for it', async () => {
  const { winner, calls } = await race([1, 7, 8], { stopping: 'sequential' });
  expect(winner).toBe('v2');
  expect(calls[0]).toBeLessThan(calls[1]);
  expect(calls[2]).toBeLessThan(400);
});

test.each(['fixed', 'sequential'])(
  'equal variants have a winner only within a margin (%s)',
  async (stopping) => {
    expect(await race([2, 8, 8], { stopping })).toMatchObject({
      decisionStatus: 'not-decided',
      contenders: ['v1', 'v2'],
    });
    expect(await race([2, 8, 8], { stopping, margin: 0.1 })).toMatchObject({
      verdict: 'WINNER',
      winner: 'v1',
    });
  },
);

test.each(['fixed', 'sequential'])(
  'a variant that fails where it would be wrong does not win (%s)',
  async (stopping) => {
    const fails = ({ variantId, input }) => variantId === 'v2' && input % 10 >= 5;
    expect((await race([2, 7, 5], { stopping }, fails)).winner).toBeUndefined();
  },
);
