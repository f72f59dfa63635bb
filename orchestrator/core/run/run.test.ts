import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import {
  collect,
  declarationOf,
  executorOf,
  samplesOf,
  scoring,
  untilAborted,
} from '../../../test/support/declarations.js';
import { evaluate } from '../../apps/library/core.entry.js';

const run = (count, policy, executor) => evaluate(declarationOf(count, { policy }, executor));
const coverageOf = (result) => result.report.bundles.execution.coverage;
const retry = (maxAttempts, ...retryableErrorCodes) => ({
  maxAttempts,
  retryableErrorCodes,
  backoff: { backoffKind: 'exponential', initialDelayMs: 4 },
});
const serial = { maxConcurrency: 1 };

test('an executor sees the task, and nothing about grading', async () => {
  const executor = executorOf();
  const samples = [
    {
      sampleId: 'a',
      input: 1,
      executionContext: 'shown',
      expected: 'gold',
      evaluationContext: { note: 'gold' },
      annotations: 'gold',
    },
  ];
  await evaluate(declarationOf(0, { dataset: { datasetId: 'd', samples } }, executor));
  expect(executor.calls[0]).toMatchObject({
    input: 1,
    executionContext: 'shown',
    trialIndex: 0,
    attemptNumber: 1,
  });
  expect(JSON.stringify(executor.calls)).not.toContain('gold');
});

test("the host's fields pass into the report unchanged", async () => {
  const extensions = { 'urn:x': { schemaUri: 'urn:x', schemaDigest: `sha256:${'0'.repeat(64)}`, data: [1] } };
  const host = { summaries: null, annotations: { a: [false] }, extensions };
  expect((await evaluate(declarationOf(2), host)).report).toMatchObject(host);
});

test('a slow call holds one slot, while the others go on within the limit', async () => {
  let [inFlight, most] = [0, 0];
  const executor = executorOf(async () => {
    most = Math.max(most, ++inFlight);
    await (executor.calls.length === 1
      ? vi.waitUntil(() => executor.calls.length === 200, 30_000)
      : sleep(1));
    inFlight--;
  });
  expect(coverageOf(await run(100, { execution: { maxConcurrency: 4 } }, executor)).succeeded).toBe(200);
  expect(most).toBe(4);
});

test('a service that declares nothing gets one call at a time', async () => {
  let inFlight = 0;
  const executor = executorOf(async () => ({ output: [++inFlight, await sleep(1, inFlight--)][0] }), {
    capabilities: undefined,
  });
  const records = await collect((await run(5, {}, executor)).records('execution'));
  expect(records.map(({ output }) => output)).toEqual(Array(10).fill(1));
});

test.each([
  ['executor-error', () => Promise.reject(new Error('secret'))],
  ['executor-error', () => Promise.reject(Object.create(null))],
  ['timeout', untilAborted],
  ['output-missing', () => ({})],
  ['invalid-reply', () => 'yes'],
  ['reply-not-json', () => ({ output: Number.NaN })],
  ['reply-lone-surrogate', () => ({ output: '\uD800' })],
  ['usage-invalid', () => ({ output: 'yes', usage: { inputTokens: -1 } })],
  ['invalid-reply', () => ({ output: '', error: 'HTTP 500' })],
  ['failure-code-invalid', () => ({ failure: { code: 'the answer is secret' } })],
  ['truncated', () => ({ output: 'yes', failure: { code: 'truncated' } })],
])('%s is a failure, and never a score', async (code, execute) => {
  const { report } = await run(
    1,
    { execution: { timeoutMs: code === 'timeout' ? 5 : 60_000 } },
    executorOf(execute),
  );
  expect(report.failures.map((group) => group.code)).toEqual([code, code]);
  expect(report.analyses['correct:new']).toMatchObject({
    unitCount: 0,
    coverage: { observed: 0, sourceUnavailable: 1 },
  });
  expect(JSON.stringify(report)).not.toContain('secret');
});

test('only listed codes are retried, with a seeded backoff and a new idempotency key', async () => {
  const flaky = () =>
    executorOf(({ input, attemptNumber }) =>
      attemptNumber < 3 ? { failure: { code: input ? 'refused' : 'busy' } } : undefined,
    );
  const attemptsOf = async (executor) =>
    (await collect((await run(2, { execution: { retry: retry(3, 'busy') } }, executor)).records('execution')))
      .sort((a, b) => a.coordinate - b.coordinate)
      .map(({ attempts }) => attempts.map(({ attemptStatus, backoffMs }) => [attemptStatus, backoffMs]));
  const executor = flaky();
  const attempts = await attemptsOf(executor);
  expect(attempts.map((each) => each.map(([status]) => status).join())).toEqual([
    'failed,failed,completed',
    'failed,failed,completed',
    'failed',
    'failed',
  ]);
  expect(await attemptsOf(flaky())).toEqual(attempts);
  expect(new Set(executor.calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(8);
});

describe('a call that never started', () => {
  test('is no attempt, and the window adapts to the service', async () => {
    let [inFlight, refusals] = [0, 0];
    const executor = executorOf(async () => {
      if (inFlight >= 8)
        return { failure: { code: 'rate-limited', retryAfterMs: refusals++ % 2 ? 3 : undefined } };
      inFlight++;
      await sleep(2);
      inFlight--;
    });
    const { report } = await run(1000, { execution: { maxConcurrency: 64 } }, executor);
    expect(report.variants.map(({ usage, coverage }) => [usage.attempts, coverage.succeeded])).toEqual([
      [1000, 1000],
      [1000, 1000],
    ]);
    expect(refusals).toBeGreaterThan(0);
    expect(refusals).toBeLessThan(500);
  });

  test('fails once the bound is spent, and the calls after it do not each wait as long', async () => {
    const executor = executorOf(() => ({ failure: { code: 'unavailable' } }));
    expect(
      coverageOf(await run(200, { execution: { maxConcurrency: 2, maxUnavailableMs: 100 } }, executor))
        .failed,
    ).toBe(400);
    expect(executor.calls.length).toBeLessThan(500);
  });
});

test('a session is opened for each trial, shared by its retries, and closed once', async () => {
  const log = [];
  const openSession = ({ variantId }) => {
    log.push(`open ${variantId}`);
    return {
      execute: ({ attemptNumber }) =>
        attemptNumber === 1 ? { failure: { code: 'busy' } } : { output: 'yes' },
      close: () => void log.push(`close ${variantId}`),
    };
  };
  const result = await run(
    1,
    { execution: { retry: retry(2, 'busy') } },
    executorOf(undefined, { capabilities: { protocol: 'session' }, openSession }),
  );
  expect(coverageOf(result).succeeded).toBe(2);
  expect(log.sort()).toEqual(['close new', 'close old', 'open new', 'open old']);
});

test.each([
  [undefined, /no Preflight/],
  [() => ['git is missing'], /git is missing/],
  [() => Promise.reject(new Error()), /Preflight failed/],
])('requirements fail closed: %#', async (preflight, message) => {
  const executor = executorOf(undefined, { preflight });
  const result = await evaluate(
    declarationOf(
      0,
      { dataset: { datasetId: 'd', samples: samplesOf(2), requires: { tools: ['git'] } } },
      executor,
    ),
  );
  expect([result.status, executor.calls.length]).toEqual(['failed', 0]);
  expect(result.error.message).toMatch(message);
});

test.each([
  [{ failureMode: 'fail-fast' }, 2, 'failure-policy-fail-fast'],
  [{ failureMode: 'failure-threshold', maxFailures: 3 }, 4, 'failure-policy-threshold'],
])('%o stops the run after the pair in hand', async (failure, failed, code) => {
  const result = await run(
    50,
    { failure, execution: serial },
    executorOf(() => ({ failure: { code: 'refused' } })),
  );
  expect([result.status, result.error.code, coverageOf(result).failed]).toEqual(['failed', code, failed]);
});

describe('budgets', () => {
  const costing = (amount, currency = 'USD') =>
    executorOf(({ variantId }) => ({
      output: variantId === 'new' ? 'yes' : 'no',
      usage: amount && { providerCost: { amount, currency } },
    }));
  const dollars = (amount) => ({ maxProviderCost: { amount, currency: 'USD' } });

  test('a paired block is admitted whole or not at all, and a cut run gives no verdict', async () => {
    const result = await run(100, { budget: { run: { maxInvocations: 151 } } }, costing(1));
    expect(
      result.report.variants.map(({ coverage }) => [coverage.succeeded, coverage.budgetCensored]),
    ).toEqual([
      [75, 25],
      [75, 25],
    ]);
    expect([result.status, result.decision.reasonCodes]).toEqual([
      'budget-exhausted',
      ['decision-run-not-completed'],
    ]);
  });

  test('a budget that is just enough is not exhausted', async () => {
    expect((await run(20, { budget: { run: { maxInvocations: 40 } } }, costing(1))).decision.verdict).toBe(
      'PROGRESS',
    );
  });

  test.each([
    [{ execution: dollars(10) }, 'execution-provider-cost', 10],
    [{ attempt: dollars(0.5) }, 'attempt-provider-cost', 2],
  ])('%o stops new trials', async (budget, scope, succeeded) => {
    const { bundles } = (await run(50, { budget, execution: serial }, costing(1))).report;
    expect(bundles.execution).toMatchObject({
      reasonCode: `${scope}-budget-exhausted`,
      coverage: { succeeded },
    });
  });

  test.each(['maxActiveDurationMs', 'maxWallClockMs'])('%s stops new trials', async (limit) => {
    const result = await run(
      50,
      { budget: { run: { [limit]: 10 } }, execution: serial },
      executorOf(() => sleep(10)),
    );
    expect([result.status, coverageOf(result).budgetCensored > 90]).toEqual(['budget-exhausted', true]);
  });

  test.each([[undefined], [1, 'EUR']])('an unknown cost is never zero: %#', async (...cost) => {
    const lenient = { run: dollars(10), onUnreportedProviderCost: 'mark-unverifiable' };
    expect((await run(50, { budget: lenient }, costing(...cost))).decision.reasonCodes).toEqual([
      'decision-execution-provider-cost-budget-indeterminate',
    ]);
    expect((await run(50, { budget: { run: dollars(10) } }, costing(...cost))).error.code).toBe(
      'provider-cost-unreported',
    );
  });

  test("a trial's own limit covers its evaluators, and ends only that trial", async () => {
    const result = await evaluate(
      declarationOf(5, { ...scoring(() => 1), policy: { budget: { coordinate: { maxInvocations: 1 } } } }),
    );
    expect([
      result.status,
      result.report.bundles.evaluation.coverage.failed,
      result.report.failures[0].code,
    ]).toEqual(['completed', 10, 'budget-exhausted']);
  });
});

describe('schedules', () => {
  async function order(scheduling, seed = 'a') {
    const executor = executorOf();
    await evaluate(
      declarationOf(
        2,
        { experiment: { trials: 2, scheduling, seed }, policy: { execution: serial } },
        executor,
      ),
    );
    return executor.calls
      .map(({ variantId, input, trialIndex }) => `${variantId[0]}${input}${trialIndex}`)
      .join(' ');
  }

  test('sequential keeps plan order, and interleaved goes by trial and rotates the variants', async () => {
    expect(await order({ schedulingKind: 'sequential' })).toBe('o00 n00 o01 n01 o10 n10 o11 n11');
    expect(await order(undefined)).toBe('o00 n00 n10 o10 n01 o01 o11 n11');
  });

  test('randomized-block shuffles within its groups, by the seed', async () => {
    const shuffled = (seed) => order({ schedulingKind: 'randomized-block', blockSize: 4 }, seed);
    expect((await shuffled('a')).split(' ').slice(0, 4).sort()).toEqual(['n00', 'n10', 'o00', 'o10']);
    expect(await shuffled('a')).toBe(await shuffled('a'));
    expect(await shuffled('a')).not.toBe(await shuffled('b'));
  });
});

test('an output above the classification ceiling is neither kept nor scored', async () => {
  const executor = executorOf(({ input }) => ({
    output: 'yes',
    classification: input ? 'secret' : undefined,
  }));
  const result = await run(
    2,
    { evidence: { maximumClassification: 'sensitive' }, execution: serial },
    executor,
  );
  expect((await collect(result.records('execution'))).map(({ output }) => output)).toEqual([
    'yes',
    'yes',
    undefined,
    undefined,
  ]);
  expect(result.analysisResults['correct:new'].coverage).toMatchObject({ observed: 1, sourceUnavailable: 1 });
});

test('an in-process executor cannot change what is scored, before or after it replies', async () => {
  const executor = executorOf(({ input }) => {
    const output = [input.push('extra')];
    setImmediate(() => output.pop());
    return { output };
  });
  const dataset = { datasetId: 'd', samples: [{ sampleId: 'a', input: [] }] };
  const lengths = scoring(({ bindings }) => 10 * bindings.input.length + bindings.output.length);
  expect(
    (await evaluate(declarationOf(0, { dataset, ...lengths }, executor))).analysisResults['score:new']
      .estimate,
  ).toBe(1);
});

test('open sessions count against what a service takes at once', async () => {
  let [open, most] = [0, 0];
  const openSession = () => {
    most = Math.max(most, ++open);
    return { execute: () => ({ output: 'yes' }), close: () => sleep(2).then(() => open--) };
  };
  await run(
    10,
    {},
    executorOf(undefined, { capabilities: { protocol: 'session', maxInFlight: 2 }, openSession }),
  );
  expect(most).toBe(2);
});

test('a certain verdict outlives the budget that calls ahead of it exhaust', async () => {
  const decision = { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', stopping: 'sequential' };
  const sweep = () => executorOf(({ variantId }) => ({ output: variantId === 'new' ? 'yes' : 'no' }));
  const result = await evaluate(
    declarationOf(100, { decision, policy: { budget: { run: { maxInvocations: 30 } } } }, sweep()),
  );
  expect([result.status, result.decision.verdict]).toEqual(['completed', 'PROGRESS']);
});

test('a handler that forgets to return, or reports an error beside its scores, has failed', async () => {
  const forgetful = await evaluate(declarationOf(2, {}, executorOf(undefined, { execute() {} })));
  expect(forgetful.report.failures.map(({ code }) => code)).toEqual(['invalid-reply', 'invalid-reply']);

  const { evaluators } = scoring(() => 0);
  evaluators[0].implementation.evaluate = () => ({
    results: [{ metricId: 'score', value: 0 }],
    error: 'boom',
  });
  const { analysisResults } = await evaluate(declarationOf(2, { evaluators, decision: undefined }));
  expect(analysisResults['score:new'].coverage).toMatchObject({ observed: 0, evaluationFailed: 2 });
});

test('an evaluator that changes its parameters changes no other call', async () => {
  const { evaluators } = scoring(({ parameters, config }) => parameters.left.pop() * config.left.pop());
  Object.assign(evaluators[0], { parameters: { left: [0, 1] }, config: { left: [0, 1] } });
  const { analysisResults } = await evaluate(declarationOf(2, { evaluators, decision: undefined }));
  expect(analysisResults['score:new']).toMatchObject({ estimate: 1, unitCount: 2 });
});

test('a setting that is passed as an option is refused', async () => {
  await expect(evaluate(declarationOf(2), { trials: 5 })).rejects.toThrow(/trials: .*option/);
});

test('a failed execution is scored only by an evaluator that is told of the failure', async () => {
  const down = executorOf(() => ({ failure: { code: 'down' } }));
  const facts = (pointer) => ({ sourceKind: 'execution-facts', pointer });
  const scoredBy = async (evaluator) => {
    const { analysisResults } = await evaluate(
      declarationOf(2, { evaluators: [evaluator], decision: undefined }, down),
    );
    return analysisResults['score:new'].coverage.observed;
  };
  const [custom] = scoring(() => 0).evaluators;
  const binding = (pointer) => ({ ...custom, bindings: [{ bindingId: 'facts', ...facts(pointer) }] });
  expect(await scoredBy(binding('/terminal/executionStatus'))).toBe(2);
  expect(await scoredBy(binding('/timing'))).toBe(0);
  const formula = {
    evaluatorKind: 'formula',
    evaluatorId: 'f',
    calculatorId: 'percentage',
    bindings: { value: facts('/timing/activeDurationMs/value') },
    metric: custom.implementation.metrics[0],
  };
  expect(await scoredBy(formula)).toBe(0);
});
