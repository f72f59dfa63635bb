// A run with a recorded variant beside a called one is resumed, saved and loaded like any other.
import { expect, onTestFinished, test } from 'vitest';
import {
  evaluate,
  executeEvaluation,
  loadEvaluationResult,
  loadExecutedEvaluation,
  openResultStore,
  prepareEvaluation,
  saveEvaluationResult,
  saveExecutedEvaluation,
  scoreExecutedEvaluation,
} from '../../orchestrator/apps/library/core.entry.js';
import { evalmesh } from '../support/cli.js';
import { executorOf } from '../support/declarations.js';
import { writeFiles } from '../support/files.js';
import { project } from '../support/manual.js';
import { served, solver } from '../support/runs.js';

// Of the logs, one has no reply, 9 of the others are right, and one has no time.
const samples = Array.from({ length: 20 }, (_, at) => ({
  sampleId: `s${at}`,
  input: at,
  expected: 'yes',
  recorded: { reply: at === 0 ? '' : at < 10 ? 'yes' : 'no', took: at === 1 ? '' : 100, cost: 0.25 },
}));
const production = {
  variantId: 'production',
  recorded: { output: 'reply', latencyMs: 'took', costUsd: 'cost' },
};
const evaluators = [{ evaluatorKind: 'exact-match' }];
const SUPPLIED = {
  supplied: true,
  coverage: { succeeded: 19, failed: 1 },
  latencyMs: { p50: 100, untimed: 1 },
  usage: { providerCost: { USD: { sum: 5 } } },
  metrics: { correct: { mean: expect.closeTo(9 / 19) } },
};

test.each(['SIGINT', 'SIGKILL'] as const)(
  'a run that got %s resumes, and counts each log once',
  async (signal) => {
    let isStuck = true;
    const { executor, calls } = solver({
      execute: () => (isStuck && calls.length > 8 ? new Promise(() => {}) : { output: 'yes' }),
    });
    const cwd = project({
      's.yaml': { services: [{ url: (await served(executor)).url }] },
      'c.yaml': {
        contractId: 'logs',
        dataset: { samples },
        variants: [production, { variantId: 'new', executor: 'solver' }],
        evaluators,
        policy: { execution: { maxConcurrency: 1 } },
      },
    });
    const first = evalmesh(cwd, 'run', 'c.yaml', '--services', 's.yaml', '--run-id', 'r');
    await expect.poll(() => calls.length, { timeout: 30_000 }).toBe(9);
    first.kill(signal);
    await first;
    isStuck = false;
    const { stdout, stderr } = await evalmesh(
      cwd,
      'run',
      'c.yaml',
      '--services',
      's.yaml',
      '--run-id',
      'r',
      '--json',
    );
    expect(stdout, stderr).toContain('"runId"');
    expect(JSON.parse(stdout).variants).toMatchObject([SUPPLIED, { metrics: { correct: { mean: 1 } } }]);
    // Only the call that never answered is made again.
    expect(calls).toHaveLength(21);
    expect((await evalmesh(cwd, 'audit', 'verify', 'r')).exitCode).toBe(0);
  },
  90_000,
);

test('a result and its outputs are saved, loaded and built on', async () => {
  const dataDir = writeFiles();
  const opened = await openResultStore({ dataDir });
  onTestFinished(opened.close);
  let calls = 0;
  const executor = executorOf(() => ++calls && { output: 'yes' });
  const declaration = {
    dataset: { datasetId: 'logs', samples },
    variants: [production, { variantId: 'new', execution: { executor } }],
    evaluators,
  };
  const prepared = await prepareEvaluation(declaration);

  const result = await evaluate(declaration, { runId: 'r' });
  const reference = await saveEvaluationResult({ result, ...opened });
  const loaded = await loadEvaluationResult({ prepared, reference, ...opened });
  expect(loaded.report).toEqual(result.report);
  expect((await evaluate(declaration, { from: [loaded] })).report.variants[0]).toMatchObject(SUPPLIED);
  expect(calls).toBe(20);
  expect((await evalmesh(dataDir, 'sample', 'r', 's1', '--data-dir', dataDir)).stdout).toContain(
    'production: completed, as supplied',
  );

  const saved = await saveExecutedEvaluation({ executed: await executeEvaluation(declaration), ...opened });
  const executed = await loadExecutedEvaluation({ prepared, reference: saved, ...opened });
  expect((await scoreExecutedEvaluation(declaration, executed)).report.variants[0]).toMatchObject(SUPPLIED);
  expect(calls).toBe(40);
});
