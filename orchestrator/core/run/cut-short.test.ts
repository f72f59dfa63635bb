// Runs that end early, cut off at every event and resumed.
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { EvalmeshError } from '../../../schemas/errors.js';
import { declarationOf, executorOf, scoring } from '../../../test/support/declarations.js';
import { seal } from '../../apps/library/evaluation.js';
import { systemRuntime } from '../../platform/runtime/runtime.js';
import { runPlan } from './run.js';

const retry = { maxAttempts: 2, retryableErrorCodes: ['busy'], backoff: { backoffKind: 'none' } };

/** Every fourth sample needs a retry. */
async function carryOn(
  earlier,
  { size = 8, stopping = 'fixed', policy, reuse, cancelAt, confirmServices } = {},
) {
  const { evaluators, decision } = scoring(({ bindings }) => Number(bindings.output === 'new'), {
    scale: { min: 0, max: 1 },
  });
  const executor = executorOf(({ input, attemptNumber, variantId }) =>
    input % 4 === 3 && attemptNumber === 1 ? { failure: { code: 'busy' } } : { output: variantId },
  );
  const declared = {
    evaluators,
    decision: { ...decision, stopping },
    policy: { execution: { retry, maxConcurrency: 2 }, eventDelivery: { writerMode: 'required' }, ...policy },
  };
  const sealed = await seal(declarationOf(size, declared, executor));
  const [journal, held, cancel] = [[...earlier], [], new AbortController()];
  const write = (event) => {
    const records = event.data.recordDigest ? [held.shift()] : [];
    if (journal.push({ events: [event], records }) === cancelAt) cancel.abort();
  };
  const { report } = await runPlan(sealed, {
    runId: 'r',
    runtime: systemRuntime,
    reuse,
    confirmServices,
    signal: cancel.signal,
    history: Readable.from(earlier),
    evidence: { append: (records) => void held.push(...records), read: () => [] },
    eventWriter: { write },
  });
  return { plan: sealed.plan, report, journal, records: () => journal.map(({ records }) => records) };
}

async function* resumptions(options, step = 1) {
  const { journal } = await carryOn([], options);
  for (let cut = journal.length; cut >= 0; cut -= step) yield carryOn(journal.slice(0, cut), options);
}

const rescore = async (source, options) =>
  (await carryOn([], { ...options, reuse: { source, depth: 'execution' } })).report;

test.each([
  ['the last score', { budget: { evaluation: { maxInvocations: 15 } } }],
  ['the last retry', { budget: { execution: { maxInvocations: 19 } } }],
  [
    'a score under fail-fast',
    { budget: { evaluation: { maxInvocations: 15 } }, failure: { failureMode: 'fail-fast' } },
  ],
])('a budget that refused %s has still run out after a resume', async (_, policy) => {
  for await (const { report } of resumptions({ policy }))
    expect([report.status.runStatus, report.decision.verdict]).toEqual(['budget-exhausted', undefined]);
});

test("a trial's own limit does not end a resumed run whose budget is just enough", async () => {
  const policy = { budget: { coordinate: { maxInvocations: 1 }, run: { maxInvocations: 16 } } };
  const { journal, report } = await carryOn([], { policy });
  expect(report.status.runStatus).toBe('completed');
  expect((await carryOn(journal, { policy })).report.status).toEqual(report.status);
});

test('a sequential run that was resumed while retries were due can be reused', async () => {
  const options = { size: 60, stopping: 'sequential' };
  for await (const source of resumptions(options, 20)) {
    const { error, analyses } = await rescore(source, options);
    expect([error, analyses]).toEqual([undefined, source.report.analyses]);
  }
});

test('an execution that was cancelled before a retry is not complete', async () => {
  const { journal } = await carryOn([]);
  for (const cancelAt of journal.keys()) {
    const source = await carryOn([], { cancelAt });
    if (source.report.bundles.execution.bundleStatus === 'completed')
      expect((await rescore(source)).error).toBeUndefined();
  }
});

test.each(['service-identity-changed', 'service-identity-unconfirmed'])(
  'a run that has journalled %s stays failed, whoever answers after a resume',
  async (code) => {
    const { journal } = await carryOn([], {
      confirmServices: () => Promise.reject(new EvalmeshError(code, 'x')),
    });
    const failedAt = journal.findIndex(({ events }) => events[0].eventKind === 'execution.run.failed');
    const { report } = await carryOn(journal.slice(0, failedAt + 1));
    expect([report.error?.code, report.decision.verdict]).toEqual([code, undefined]);
    expect(report.bundles.execution.bundleStatus).toBe('failed');
  },
);
