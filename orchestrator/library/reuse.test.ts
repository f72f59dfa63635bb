import { expect, test } from 'vitest';
import { declarationOf, executorOf, scoring } from '../../test/support/declarations.js';
import { evaluate, evaluateSeries, reanalyze, redecide, rescore } from './core.entry.js';

const decision = (fields) => ({
  decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', ...fields },
});
const first = await evaluate(declarationOf(50));

test('reused bundles keep their digests, and only the new stages emit events', async () => {
  const executor = executorOf();
  const kinds = [];
  const changed = {
    ...decision({ threshold: 0.9 }),
    policy: { execution: { maxConcurrency: 1 }, budget: { run: { maxInvocations: 1 } } },
  };
  const again = await redecide(declarationOf(50, changed, executor), first, {
    onEvent: ({ eventKind }) => kinds.push(eventKind),
  });
  expect([again.decision.verdict, executor.calls, kinds]).toEqual([
    'REGRESSION',
    [],
    ['decision.completed', 'report.materialized'],
  ]);
  expect(again.report.bundleDigests).toEqual({
    ...first.report.bundleDigests,
    decision: expect.not.stringMatching(first.report.bundleDigests.decision),
  });
  expect(again.report.variants).toEqual(first.report.variants);
});

test.each([
  [rescore, { experiment: { seed: 'other' } }, /execution .* differ in experiment\.seed/],
  [reanalyze, scoring(() => 1), /evaluation .* differ in .*evaluators\[0\]/],
  [redecide, decision({ stopping: 'sequential' }), /analysis .* differ in decision\.stopping/],
])(
  'a stage that would differ is refused by its field, with no cause: %#',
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

test('evidence that has lost a record fails the reuse', async () => {
  const kept = [];
  const evidence = {
    append: (records) => void kept.push(records),
    read: () => kept.map((records) => records.slice(1)),
  };
  const again = await rescore(declarationOf(50), await evaluate(declarationOf(50), { evidence }));
  expect([again.status, again.error.code, again.decision.verdict]).toEqual([
    'failed',
    'reused-evidence-mismatch',
    undefined,
  ]);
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
