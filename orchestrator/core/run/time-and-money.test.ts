import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { declarationOf, executorOf } from '../../../test/support/declarations.js';
import { evaluate, prepareEvaluation } from '../../apps/library/core.entry.js';

const dollars = (amount) => ({ amount, currency: 'USD' });
const asserting = (assertion) => ({
  evaluators: [{ evaluatorKind: 'criteria', assertions: [assertion] }],
  decision: undefined,
});
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

describe('while the orchestrator stands still', () => {
  /** Every reply is ready before the stall ends, and is read only after it. */
  const stalled = (reply) => {
    const waiting = [];
    const stall = () => {
      block(1500);
      for (const answer of waiting) answer({ output: 'yes', ...reply });
    };
    return executorOf(() => new Promise((resolve) => waiting.push(resolve) === 8 && setImmediate(stall)));
  };
  const limits = {
    ...asserting({ type: 'latency_max', value: 1000 }),
    policy: { execution: { timeoutMs: 1200 } },
  };

  test('a service is judged by its own time', async () => {
    const { report } = await evaluate(declarationOf(4, limits, stalled({ durationMs: 5 })));
    expect(report.variants[0]).toMatchObject({ latencyMs: { max: 5 }, metrics: { pass: { mean: 1 } } });
  });

  test('one that gives none neither times out nor fails on latency', async () => {
    const { report } = await evaluate(declarationOf(4, limits, stalled({})));
    expect(report.bundles.execution.coverage.succeeded).toBe(8);
    expect(report.variants[0].metrics.pass.coverage).toMatchObject({ observed: 0, missing: 4 });
    expect(report.failures[0].code).toBe('latency-unmeasured');
  });
});

test('a wait for a rate limit is shown apart from latency', async () => {
  const executor = executorOf(() =>
    executor.calls.length === 1
      ? { failure: { code: 'rate-limited', retryAfterMs: 30 } }
      : { output: 'yes', durationMs: 0 },
  );
  const { report } = await evaluate(
    declarationOf(1, { policy: { execution: { maxConcurrency: 1 } } }, executor),
  );
  expect(report.variants[0]).toMatchObject({ rateLimitedMs: expect.any(Number), latencyMs: { max: 0 } });
});

describe('a cost that is not reported', () => {
  const limited = { policy: { budget: { run: { maxProviderCost: dollars(0.01) } } } };
  const uses = [
    ['a limit', limited],
    ['cost_max', asserting({ type: 'cost_max', value: 1 })],
    ['the cost metric', { evaluators: [{ evaluatorKind: 'measure', measure: 'cost' }], decision: undefined }],
  ];

  test.each(uses)('refuses %s where the service says so', async (_, use) => {
    const executor = executorOf(undefined, { capabilities: { providerCost: 'unsupported' } });
    await expect(prepareEvaluation(declarationOf(5, use, executor))).rejects.toThrow(
      /executor:solver@1 (reports no cost|does not report)/,
    );
  });

  test.each(uses)('stops a run with %s at the first reply', async (_, use) => {
    const executor = executorOf(undefined, { capabilities: { maxInFlight: 1 } });
    const result = await evaluate(declarationOf(1200, use, executor));
    expect(result.error.code).toBe('provider-cost-unreported');
    expect(executor.calls.length).toBeLessThanOrEqual(4);
  });

  test('is charged as the dearest call where the call failed, and the verdict stands', async () => {
    const run = (amount) =>
      evaluate(
        declarationOf(
          50,
          {
            policy: {
              execution: { maxConcurrency: 1 },
              budget: { run: { maxProviderCost: dollars(amount) } },
            },
          },
          executorOf(({ input, config }) =>
            input === 5
              ? { failure: { code: 'timeout' } }
              : { output: input % 10 < config.skill ? 'yes' : 'no', usage: { providerCost: dollars(1) } },
          ),
        ),
      );
    expect((await run(100)).decision.verdict).toBe('PROGRESS');
    expect((await run(20)).report.bundles.execution.coverage.started).toBe(20);
  });
});

test.each([
  ["a retry's back-off", { code: 'timeout' }],
  ['a wait for a rate limit', { code: 'rate-limited', retryAfterMs: 200_000 }],
])("%s does not outlive the run's time", async (_, failure) => {
  const executor = executorOf(() => ({ failure }));
  const retry = {
    maxAttempts: 2,
    retryableErrorCodes: ['timeout'],
    backoff: { backoffKind: 'fixed', initialDelayMs: 400_000 },
  };
  const result = await evaluate(
    declarationOf(
      1,
      { policy: { execution: { retry }, budget: { run: { maxWallClockMs: 500 } } } },
      executor,
    ),
  );
  expect(result.status).toBe('budget-exhausted');
  expect(executor.calls.map(({ attemptNumber }) => attemptNumber)).not.toContain(2);
});

test("a synchronous executor's own work is its latency", async () => {
  const execute = () => block(60) && { output: 'yes' };
  const { report } = await evaluate(
    declarationOf(2, asserting({ type: 'latency_max', value: 50 }), executorOf(undefined, { execute })),
  );
  expect(report.variants[0].metrics.pass).toMatchObject({ mean: 0, coverage: { observed: 2 } });
});

test('a service that may queue is timed one call at a time, and its times under load are only upper bounds', async () => {
  const execute = () => sleep(8, { output: 'yes', durationMs: 5 });
  const executor = executorOf(undefined, { capabilities: { maxInFlight: 64, mayQueue: true }, execute });
  const within = (value, options) =>
    evaluate(declarationOf(3, asserting({ type: 'latency_max', value }), executor), options);
  const alone = await within(4);
  expect([alone.plan.policy.execution.maxConcurrency, alone.analysisResults['pass:new'].estimate]).toEqual([
    1, 0,
  ]);
  const from = [await evaluate(declarationOf(3, {}, executor))];
  expect((await within(4, { from })).report.failures[0].code).toBe('latency-unmeasured');
  expect((await within(6, { from })).analysisResults['pass:new'].estimate).toBe(1);
});
