import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { EVIDENCE_STREAM } from '../orchestrator/store/subjects.js';
import { verifyRun } from '../orchestrator/store/verify.js';
import { defineEvaluator } from '../services/sdk/sdk.entry.js';
import { untilAborted } from './support/declarations.js';
import { startNats } from './support/nats.js';
import { contractOf, localApi, served, solver } from './support/runs.js';

async function eventsOf(store, runId) {
  const events = [];
  for await (const batch of store.run('default', runId).events()) events.push(...batch);
  return events;
}

async function sharedNats() {
  const nats = await startNats();
  onTestFinished(() => nats.stop());
  return nats;
}

test('a contract becomes a verdict, and a journal that verifies and holds no content', async () => {
  const { executor, calls } = solver();
  const api = await localApi([(await served(executor)).url]);
  const { runId, status, verdict, report } = await api.run(contractOf(100, { annotations: { ticket: 7 } }));

  expect({ status, verdict, calls: calls.length }).toEqual({
    status: 'completed',
    verdict: 'PROGRESS',
    calls: 200,
  });
  expect(report.analyses['correct:new-vs-old']).toMatchObject({ estimate: 0.5, unitCount: 100 });
  expect(report.annotations).toEqual({ ticket: 7 });
  expect(await verifyRun(api.orchestrator.store, { tenant: 'default', runId })).toMatchObject({
    verified: true,
    records: 400,
  });
  const events = await eventsOf(api.orchestrator.store, runId);
  expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_, index) => index));
  expect(JSON.stringify([events, calls])).not.toContain('yes');
  expect((await api.runs.listRuns({})).runs).toMatchObject([{ runId, verdict: 'PROGRESS' }]);
});

test('a run id gives the same run again, and refuses another plan by naming the field', async () => {
  const { executor, calls } = solver();
  const api = await localApi([(await served(executor)).url]);
  const first = await api.run(contractOf(10), { runId: 'a b.*' });
  expect(await api.run(contractOf(10), { runId: 'a b.*' })).toEqual(first);
  expect(calls).toHaveLength(20);
  await expect(api.submit(contractOf(10, { experiment: { trials: 2 } }), { runId: 'a b.*' })).rejects.toThrow(
    /RUN_ID_TAKEN.*experiment\.trials/,
  );
});

test('cancelling aborts the remote calls, and keeps what was recorded', async () => {
  const { executor, calls } = solver({
    execute: (call) => (call.input < 5 ? undefined : untilAborted(call)),
  });
  const api = await localApi([(await served(executor)).url]);
  const runId = await api.submit(contractOf(100));
  await vi.waitUntil(() => calls.length === 42, 30_000);
  await api.runs.cancelRun({ runId });

  const { status, report } = await api.finish(runId);
  expect(status).toBe('cancelled');
  expect(report.bundles.execution.coverage).toMatchObject({ succeeded: 10, cancelled: 32, notStarted: 158 });
  expect(report.decision.verdict).toBeUndefined();
  await vi.waitUntil(() => calls.at(-1).signal.aborted, 30_000);
});

test('a second owner repeats only the calls without a result, under the same idempotency keys', async () => {
  const nats = await sharedNats();
  let stuck = true;
  const { executor, calls } = solver({
    execute: (call) => (stuck && call.input >= 30 ? untilAborted(call) : undefined),
  });
  const { url } = await served(executor);
  const first = await localApi([url], await nats.openStore());
  await first.submit(contractOf(100), { runId: 'r' });
  await vi.waitUntil(() => calls.length === 92, 30_000);
  await first.close();
  stuck = false;

  const second = await localApi([url], await nats.openStore());
  const { report } = await second.run(contractOf(100), { runId: 'r' });
  expect(report.analyses['correct:new-vs-old']).toMatchObject({ estimate: 0.5, unitCount: 100 });
  expect(calls).toHaveLength(232);
  expect(new Set(calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(200);
  const kinds = (await eventsOf(second.orchestrator.store, 'r')).map(({ eventKind }) => eventKind);
  const count = (suffix) => kinds.filter((kind) => kind.endsWith(suffix)).length;
  expect([
    count('attempt.completed'),
    count('attempt.started') - count('attempt.abandoned'),
    count('execution.run.started'),
  ]).toEqual([200, 200, 1]);
});

test('when the broker is away past its bound, calls stop, and then go on without a repeat', async () => {
  const nats = await sharedNats();
  let killed: Promise<void>;
  const { executor, calls } = solver({
    execute(call) {
      if (call.input === 200) killed ??= nats.kill();
      return killed?.then(() => ({ output: call.input % 10 < call.config.skill ? 'yes' : 'no' }));
    },
  });
  const api = await localApi([(await served(executor)).url], await nats.openStore({ outageMs: 1000 }));
  await api.submit(contractOf(1000), { runId: 'r' });
  await vi.waitUntil(() => killed && true, 30_000);
  await killed;
  await expect(api.runs.getRun({ runId: 'r' })).rejects.toThrow('STORE_UNAVAILABLE');
  expect(calls.length).toBeLessThan(402 + 3 * 32);

  await nats.restart();
  await vi.waitUntil(() => api.orchestrator.active.size === 0, 60_000);
  const { report } = await api.finish('r');
  expect(report.analyses['correct:new-vs-old']).toMatchObject({ estimate: 0.5, unitCount: 1000 });
  expect(calls).toHaveLength(2000);
});

test('a command that meets a full store stops, and the run resumes when there is room', async () => {
  const nats = await sharedNats();
  const { url } = await served(solver().executor);
  const first = await localApi([url], await nats.openStore());
  const { streams } = first.orchestrator.store.broker.manager;
  await streams.update(EVIDENCE_STREAM, { max_bytes: 1 });
  await first.submit(contractOf(100), { runId: 'r' });
  await expect(first.lost).rejects.toMatchObject({ code: 'STORE_FULL' });

  await streams.update(EVIDENCE_STREAM, { max_bytes: -1 });
  const second = await localApi([url], await nats.openStore());
  expect((await second.run(contractOf(100), { runId: 'r' })).verdict).toBe('PROGRESS');
});

test('of several commands that start one run together, one claims it', async () => {
  const nats = await sharedNats();
  const { executor, calls } = solver();
  const { url } = await served(executor);
  const stores = await Promise.all([1, 2, 3].map(() => nats.openStore()));
  const apis = await Promise.all(stores.map((store) => localApi([url], store)));
  const results = await Promise.all(apis.map(({ run }) => run(contractOf(100), { runId: 'r' })));
  expect(results).toEqual(Array(3).fill(results[0]));
  expect(calls).toHaveLength(200);
  expect((await stores[0].run('default', 'r').last()).epoch).toBe(1);
});

describe('reuse', () => {
  const lenient = defineEvaluator({
    registryId: 'evaluator:lenient',
    version: '1',
    capabilities: { maxInFlight: 8 },
    metrics: [{ metricId: 'correct', valueType: 'boolean', direction: 'higher-is-better' }],
    evaluate: () => ({ results: [{ metricId: 'correct', value: true }] }),
  });
  const evaluators = [
    {
      evaluatorKind: 'custom',
      evaluatorId: 'lenient',
      implementation: { registryId: 'evaluator:lenient', version: '1' },
    },
  ];

  test('goes as deep as the contract allows, with no service for a reused stage', async () => {
    const nats = await sharedNats();
    const first = await localApi([(await served(solver().executor)).url], await nats.openStore());
    const original = await first.run(contractOf(50), { runId: 'original' });

    const second = await localApi([(await served(lenient)).url], await nats.openStore());
    const rescored = await second.run(contractOf(50, { evaluators }), {
      runId: 'rescored',
      reuse: { runId: 'original' },
    });
    expect(rescored.report.provenance.reused).toEqual({ runId: 'original', depth: 'execution' });
    expect(rescored.report.analyses['correct:old'].estimate).toBe(1);
    expect(rescored.report.bundleDigests.execution).toBe(original.report.bundleDigests.execution);

    const third = await localApi([], await nats.openStore());
    const decision = { decisionKind: 'analysis', analysisId: 'correct:new-vs-old', equivalence: 0.2 };
    const redecided = await third.run(contractOf(50, { evaluators, decision }), {
      reuse: { runId: 'rescored' },
    });
    expect(redecided).toMatchObject({
      verdict: 'NOISE',
      decisionStatus: 'decided',
      executionRunId: 'original',
    });
    expect(redecided.report.provenance.reused.depth).toBe('analysis');
    await expect(third.submit(contractOf(51), { reuse: { runId: 'original' } })).rejects.toThrow(
      /REUSE_INVALID.*dataset\.samples\.input/,
    );
    await expect(
      third.submit(contractOf(50, { evaluators: [{ ...evaluators[0], parameters: 1 }] }), {
        reuse: { runId: 'rescored' },
      }),
    ).rejects.toThrow(
      /100 calls to evaluator:lenient@1 are lacking, and evaluator:lenient@1 is not registered/,
    );
  });

  test('repeats only transient failures, and still shows them', async () => {
    let healthy = false;
    const code = ({ input }) => (input === 1 ? 'refused' : !healthy && input < 5 && 'transport-error');
    const { executor, calls } = solver({
      execute: (call) => (code(call) ? { failure: { code: code(call) } } : undefined),
    });
    const api = await localApi([(await served(executor)).url]);
    await api.run(contractOf(20), { runId: 'first' });
    healthy = true;
    const { report } = await api.run(contractOf(20), { reuse: { runId: 'first', depth: 'failed-calls' } });

    expect(calls).toHaveLength(48);
    expect(report.bundles.execution.coverage).toMatchObject({ succeeded: 38, failed: 2 });
    expect(report.reuse.variants).toMatchObject([
      { made: 4, reused: 16 },
      { made: 4, reused: 16 },
    ]);
    expect(report.failures[0]).toMatchObject({ code: 'transport-error', count: 4, recovered: true });
  });

  test('executes first and scores later', async () => {
    const { executor, calls } = solver();
    const api = await localApi([(await served(executor)).url]);
    const executed = await api.run(contractOf(50, { evaluators: [], decision: undefined }), {
      executeOnly: true,
    });
    expect(executed.progress).toMatchObject({ completed: 100, total: 100 });
    expect((await api.run(contractOf(50), { reuse: { runId: executed.runId } })).verdict).toBe('PROGRESS');
    expect(calls).toHaveLength(100);
  });
});
