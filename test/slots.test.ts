// Runs against an SDK service whose handler outlives its call.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { evaluate } from '../orchestrator/apps/library/core.entry.js';
import { attach, echo, startSdk } from './support/services.js';

async function coverageOf(execute, execution) {
  const { executor } = await attach([await startSdk(echo({ execute }))]);
  const samples = Array.from({ length: 20 }, (_, at) => ({ sampleId: `s${at}`, input: at, expected: at }));
  const { report } = await evaluate({
    dataset: { datasetId: 'numbers', samples },
    variants: [{ variantId: 'only', execution: { executor } }],
    evaluators: [{ evaluatorKind: 'exact-match', metricId: 'correct' }],
    policy: { execution: { timeoutMs: 500, ...execution } },
  });
  return report.bundles.execution.coverage;
}

it('waits for a handler that timed out, and loses only its call', async () => {
  let [calls, running, most] = [0, 0, 0];
  const execute = async ({ input, signal }) => {
    most = Math.max(most, ++running);
    if (++calls === 1) await new Promise((resolve) => (signal.onabort = resolve)).then(() => sleep(200));
    running--;
    return { output: input };
  };
  expect(await coverageOf(execute)).toMatchObject({ succeeded: 19, failed: 1 });
  expect(most).toBe(1);
});

it('ends with failures when a handler never returns', async () => {
  let calls = 0;
  const execute = () => new Promise(() => calls++);
  expect(await coverageOf(execute, { maxRateLimitedMs: 100 })).toMatchObject({ succeeded: 0, failed: 20 });
  expect(calls).toBe(1);
});
