import { expect, test, vi } from 'vitest';
import { declarationOf, executorOf, scoring, untilAborted } from '../../../test/support/declarations.js';
import {
  assessComparability,
  evaluate,
  evaluateSeries,
  reanalyze,
  redecide,
  rescore,
  retryFailedCalls,
} from './core.entry.js';

const decision = (fields) => ({
  decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', ...fields },
});
const first = await evaluate(declarationOf(50));

function lossyEvidence() {
  const kept = [];
  return {
    append: (records) => void kept.push(records),
    read: () => kept.map((records) => records.slice(1)),
  };
}

test('deciding again calls nothing, spends no budget, and keeps the execution', async () => {
  const executor = executorOf();
  const changed = {
    ...decision({ threshold: 0.9 }),
    policy: { execution: { maxConcurrency: 1 }, budget: { run: { maxInvocations: 1 } } },
  };
  const again = await redecide(declarationOf(50, changed, executor), first);
  expect([again.decision.verdict, executor.calls]).toEqual(['REGRESSION', []]);
  expect(again.report.bundleDigests.execution).toBe(first.report.bundleDigests.execution);
  expect(again.report.variants).toEqual(first.report.variants);
});

test.each([
  [rescore, { experiment: { trials: 2 } }, /100 calls to executor:solver@1 .* differ in experiment\.trials/],
  [reanalyze, scoring(() => 1), /100 calls to evaluator:score@1 .* differ in .*evaluators\[0\]/],
  [redecide, scoring(() => 1), /100 calls to evaluator:score@1/],
])(
  'a call that the function may not make is refused, with no cause: %#',
  async (reuse, overrides, message) => {
    const error = await reuse(declarationOf(50, overrides), first).catch((caught) => caught);
    expect([error.code, error.cause]).toEqual(['EVAL_RUNTIME_REUSE_INVALID', undefined]);
    expect(error.message).toMatch(message);
  },
);

test.each([
  [rescore, 'EVALUATION_RUNTIME_EVENT_WRITER_REQUIRED'],
  [reanalyze, 'ANALYSIS_RUNTIME_EVENT_WRITER_REQUIRED'],
  [redecide, 'DECISION_EVENT_WRITER_REQUIRED'],
])('a missing writer is named in a cause that does not serialise: %#', async (reuse, code) => {
  const error = await reuse(
    declarationOf(50, { policy: { eventDelivery: { writerMode: 'required' } } }),
    first,
  ).catch((caught) => caught);
  expect([error.code, error.cause]).toEqual([
    'EVAL_RUNTIME_REUSE_INVALID',
    { failureKind: 'configuration', code },
  ]);
  expect(JSON.stringify(error)).not.toContain(code);
});

test('a failure inside a stage is redacted', async () => {
  const evidence = {
    append() {},
    read: () => {
      throw new Error('gold');
    },
  };
  const error = await rescore(declarationOf(5), await evaluate(declarationOf(5), { evidence })).catch(
    (caught) => caught,
  );
  expect([error.code, error.cause, error.message.includes('gold')]).toEqual([
    'EVAL_RUNTIME_REUSE_INVALID',
    { failureKind: 'unknown' },
    false,
  ]);
});

test('a record that the evidence has lost is a call that is lacking', async () => {
  const lossy = await evaluate(declarationOf(50), { evidence: lossyEvidence() });
  await expect(rescore(declarationOf(50), lossy)).rejects.toThrow(/lacking/);
  expect((await evaluate(declarationOf(50), { from: [lossy] })).analysisResults).toEqual(
    first.analysisResults,
  );
});

test('a stopped execution only ever gets anytime-valid intervals, over the same samples', async () => {
  const stopped = await evaluate(declarationOf(1000, decision({ stopping: 'sequential' })));
  expect(stopped.report.bundles.execution.coverage.succeeded).toBeLessThan(400);
  expect((await rescore(declarationOf(1000), stopped)).analysisResults).toEqual(stopped.analysisResults);
  expect(stopped.analysisResults['correct:new'].method).toBe('anytime-valid');
});

test('a series shows how an estimate moves between runs, and needs every member', async () => {
  const series = (execute) =>
    evaluateSeries({
      evaluation: declarationOf(4, {}, executorOf(execute)),
      seriesInstanceId: 'x',
      repeatCount: 3,
      stability: { sourceAnalysisId: 'correct:new' },
    });
  const drifting = await series(({ runId, input }) => ({
    output: input < Number(runId.at(-1)) ? 'yes' : 'no',
  }));
  expect(drifting.stability).toMatchObject({
    runCount: 3,
    mean: 0.5,
    sampleStandardDeviation: 0.25,
    range: 0.5,
  });
  const broken = await series(({ runId }) => (runId === 'x-2' ? { failure: { code: 'down' } } : undefined));
  expect([broken.status, broken.stability, broken.members[1].memberStatus]).toEqual([
    'inconclusive',
    undefined,
    'rejected',
  ]);
});

test('a rerun of failed calls is the same measurement, and a copy of a result is none', async () => {
  const right = await retryFailedCalls(declarationOf(50), await retryFailedCalls(declarationOf(50), first));
  expect([right.decision, assessComparability({ left: first, right }).sharedExecution]).toEqual([
    first.decision,
    true,
  ]);
  expect(() => assessComparability({ left: first, right: { ...right } })).toThrow(/not a copy/);
});

test('a sequential run that was cancelled while scoring is re-scored on all its samples', async () => {
  const [executor, cancel] = [executorOf(), new AbortController()];
  const stuck = scoring(
    (call) =>
      vi
        .waitUntil(() => executor.calls.length === 20, 30_000)
        .then(() => cancel.abort())
        .then(() => untilAborted(call)),
    { scale: { min: 0, max: 1 } },
  );
  const cancelled = await evaluate(
    declarationOf(10, { ...stuck, decision: { ...stuck.decision, stopping: 'sequential' } }, executor),
    { signal: cancel.signal },
  );
  expect((await rescore(declarationOf(10), cancelled)).analysisResults['correct:new']).toMatchObject({
    estimate: 0.8,
    unitCount: 10,
  });
});
