// Runs that end early, cut off at every event and resumed.
import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { EvalmeshError } from '../../../schemas/errors.js';
import { declarationOf, executorOf, scoring } from '../../../test/support/declarations.js';
import { seal } from '../../apps/library/evaluation.js';
import { FileShelf } from '../../platform/runs/file-shelf.js';
import { systemRuntime } from '../../platform/runtime/runtime.js';
import { buildOn, withSources } from '../reuse/build-on.js';
import { runPlan } from './run.js';

const retry = { maxAttempts: 2, retryableErrorCodes: ['busy'], backoff: { backoffKind: 'none' } };

/** Every fourth sample needs a retry. */
async function carryOn(
  earlier,
  { size = 8, stopping = 'fixed', policy, source, cancelAt, confirmService } = {},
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
  const own = await seal(declarationOf(size, declared, executor));
  const sealed = source ? withSources(own, [source], {}) : own;
  const reused =
    source &&
    (await buildOn(sealed, [source], { shelf: new FileShelf(), runtime: systemRuntime, depth: 'execution' }));
  const [journal, held, cancel] = [[...earlier], [], new AbortController()];
  const write = (event) => {
    const records = event.data.recordDigest ? [held.shift()] : [];
    if (journal.push({ events: [event], records }) === cancelAt) cancel.abort();
  };
  const { report, error } = await runPlan(sealed, {
    runId: 'r',
    runtime: systemRuntime,
    reused,
    confirmService,
    signal: cancel.signal,
    history: Readable.from(earlier),
    evidence: {
      append: (records) => void held.push(...records),
      read: () => journal.map(({ records }) => records),
    },
    eventWriter: { write },
  });
  const records = () => journal.map(({ records }) => ({ runId: 'r', records }));
  return { runId: 'r', plan: sealed.plan, report, error, journal, records, calls: executor.calls };
}

async function* resumptions(options, step = 1) {
  const { journal } = await carryOn([], options);
  for (let cut = journal.length; cut >= 0; cut -= step) yield carryOn(journal.slice(0, cut), options);
}

const rescore = async (source, options) => (await carryOn([], { ...options, source })).report;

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

test('a run that has journalled a changed identity stays failed, whoever answers after a resume', async () => {
  const code = 'service-identity-changed';
  const { journal } = await carryOn([], {
    confirmService: () => Promise.reject(new EvalmeshError(code, 'x')),
  });
  const failedAt = journal.findIndex(({ events }) => events[0].eventKind === 'execution.run.failed');
  const { report } = await carryOn(journal.slice(0, failedAt + 1));
  expect([report.error?.code, report.decision.verdict]).toEqual([code, undefined]);
  expect(report.bundles.execution.bundleStatus).toBe('failed');
});

test('a run whose service is away at the end is left to be resumed, and its next owner asks again', async () => {
  const away = new EvalmeshError('service-identity-unconfirmed', 'x');
  const { journal, report, error } = await carryOn([], { confirmService: () => Promise.reject(away) });
  expect([report, error]).toEqual([undefined, away]);
  const asked = [];
  const resumed = await carryOn(journal, { confirmService: async (service) => void asked.push(service) });
  expect([resumed.report.decision.verdict, resumed.calls]).toEqual(['PROGRESS', []]);
  expect(asked.sort()).toEqual(['evaluator:score@1', 'executor:solver@1']);
});
