// Whole runs of the Core against services on real sockets.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, vi } from 'vitest';
import { evaluate } from '../orchestrator/apps/library/core.entry.js';
import { attach, ECHO, echo, portOf, startPlain, startSdk } from './support/services.js';

const capabilities = { maxInFlight: 4 };
const RETRY = { maxAttempts: 3, retryableErrorCodes: ['transport-error'], backoff: { backoffKind: 'none' } };
const never = new Promise(() => {});

function run(executor, count, execution = {}, options = {}) {
  const samples = Array.from({ length: count }, (_, at) => ({ sampleId: `s${at}`, input: at, expected: at }));
  const declaration = {
    dataset: { datasetId: 'numbers', samples },
    variants: [{ variantId: 'only', execution: { executor } }],
    evaluators: [{ evaluatorKind: 'exact-match', metricId: 'correct' }],
    policy: { execution },
  };
  return evaluate(declaration, options);
}

/** The same service in both forms. `onCall` runs inside each call. */
const starters = {
  sdk: (version, onCall, port) =>
    startSdk(
      echo({
        version,
        capabilities,
        execute: async (call) => (await onCall(call.signal)) ?? { output: call.input },
      }),
      { port },
    ),
  plain: (version, onCall, port) =>
    startPlain(
      async ({ inputJson }, response) => {
        const closed = new AbortController();
        response.on('close', () => closed.abort());
        return (await onCall(closed.signal)) ?? { outputJson: inputJson };
      },
      { port, description: { ...ECHO, version, capabilities } },
    ),
};
const forms = Object.keys(starters);

it.each(forms)('fails a run whose service is swapped, before the newcomer is called: %s', async (form) => {
  let calls = 0;
  const newcomer = vi.fn();
  const first = await starters[form]('1', () => {
    if (++calls === 20) first.close().then(() => starters[form]('2', newcomer, portOf(first)));
  });
  const result = await run((await attach([first])).executor, 400);
  expect(result).toMatchObject({
    status: 'failed',
    error: { code: expect.stringMatching(/identity.changed/i) },
  });
  expect(newcomer).not.toHaveBeenCalled();
});

it.each(forms)('finishes a run on the endpoint that is left: %s', async (form) => {
  const calls = [0, 0];
  const servers = [
    await starters[form]('1', () => void (++calls[0] === 20 && servers[0].close())),
    await starters[form]('1', () => void calls[1]++),
  ];
  const { executor, confirmIdentity } = await attach(servers);
  // Only the SDK drains. The other is cut off, so its calls in flight need a retry.
  const { status, report } = await run(executor, 200, form === 'plain' ? { retry: RETRY } : {});
  await confirmIdentity();
  expect(status).toBe('completed');
  expect(report.bundles.execution.coverage).toMatchObject({ succeeded: 200, failed: 0 });
  expect(report.analyses['correct:only'].estimate).toBe(1);
  expect(calls[1]).toBeGreaterThan(calls[0]);
});

it.each(forms)("lets a run's deadline and its cancellation reach the handler: %s", async (form) => {
  const signals = [];
  let onCall = () => {};
  const hang = (signal) => {
    signals.push(signal);
    onCall();
    return never;
  };
  const { executor } = await attach([await starters[form]('1', hang)]);
  const allAborted = () =>
    vi.waitFor(() => expect(signals.filter(({ aborted }) => !aborted)).toEqual([]), 30_000);

  // On a slow machine, a deadline can pass before its call has arrived.
  for (let timeoutMs = 100; signals.length === 0; timeoutMs *= 2) {
    const { report } = await run(executor, 2, { timeoutMs });
    expect(report.bundles.execution.coverage).toMatchObject({ succeeded: 0, failed: 2 });
  }
  await allAborted();

  const controller = new AbortController();
  onCall = () => controller.abort();
  expect((await run(executor, 2, {}, { signal: controller.signal })).status).toBe('cancelled');
  await allAborted();
});

it('loses nothing to a service that admits 8 calls of 64, and is seldom refused', async () => {
  let [inFlight, refusals] = [0, 0];
  const execute = async ({ input }) => {
    if (inFlight === 8) {
      refusals++;
      return { failure: { code: 'rate-limited' } };
    }
    inFlight++;
    await sleep(2);
    inFlight--;
    return { output: input };
  };
  const { executor } = await attach([await startSdk(echo({ capabilities: { maxInFlight: 64 }, execute }))]);
  const { report } = await run(executor, 2000, { maxConcurrency: 64 });
  expect(report.bundles.execution.coverage).toMatchObject({ succeeded: 2000, failed: 0 });
  expect(refusals).toBeGreaterThan(0);
  expect(refusals).toBeLessThan(500);
});
