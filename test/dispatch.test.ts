import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { Code } from '@connectrpc/connect';
import { expect, onTestFinished, test, vi } from 'vitest';
import { cancellations, heartbeats, takeovers } from '../orchestrator/platform/runs/activity.js';
import { RunQueue } from '../orchestrator/platform/runs/queue.js';
import { runStatus, watchRun } from '../orchestrator/platform/runs/status.js';
import { submitRun } from '../orchestrator/platform/runs/submit.js';
import { Keyring } from '../orchestrator/store/keyring.js';
import { openStore, Store } from '../orchestrator/store/store.js';
import { EVIDENCE_STREAM, runSubject } from '../orchestrator/store/subjects.js';
import { verifyRun } from '../orchestrator/store/verify.js';
import { writeFiles } from './support/files.js';
import { startNats } from './support/nats.js';
import { plainSolver } from './support/plain-solver.js';
import { testReplica } from './support/replica.js';
import { contractOf, localApi, samplesOf, served, solver } from './support/runs.js';
import { portOf, startSdk } from './support/services.js';

const until = (condition) => vi.waitUntil(condition, 60_000);
const CALLER = { tenant: 'default', actor: 'test' };
const REF = { tenant: 'default', runId: 'r' };

/** A NATS, and a solver whose calls (those that `isHeld` picks) wait for `release`. */
async function platform(isHeld = (_call) => true) {
  let release: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const { executor, calls } = solver({
    capabilities: { maxInFlight: 512 },
    execute: (call) =>
      isHeld(call)
        ? released.then(() => ({ output: call.input % 10 < call.config.skill ? 'yes' : 'no' }))
        : undefined,
  });
  const [nats, service] = await Promise.all([startNats(), served(executor)]);
  onTestFinished(() => nats.stop());
  onTestFinished(release);
  const replica = (options = {}) => testReplica({ nats, services: [service.url], ...options });
  return { nats, service, calls, release, replica };
}

async function ownership(store) {
  const kinds = [];
  for await (const events of store.run(REF.tenant, REF.runId).events())
    kinds.push(...events.map(({ eventKind }) => eventKind));
  return kinds
    .filter((kind) => kind.startsWith('run.'))
    .join(' ')
    .replaceAll('run.', '');
}

/** What the run `r` waits for, once that fits the pattern. */
function awaited(runs, pattern) {
  return until(async () => (await runs.getRun({ runId: 'r' })).run.waitingFor?.match(pattern)?.input);
}

/** What a dead owner leaves behind: a claimed run whose entry is due again. */
async function orphan({ orchestrator }, fruitless) {
  const { store } = orchestrator;
  const request = { contract: contractOf(10) };
  await submitRun({ ...orchestrator, reserve: undefined, dispatch: async () => {} }, CALLER, request, 'r');
  await store.run(REF.tenant, REF.runId).claim('dead');
  await takeovers(store, REF.tenant).put(REF.runId, fruitless);
  await (await RunQueue.open(store.broker)).add(REF);
}

test('one replica has 200 runs active at once', async () => {
  const { calls, release, replica } = await platform();
  const { submit, runs } = await replica();
  await Promise.all(Array.from({ length: 200 }, (_, at) => submit(contractOf(1), { runId: `r${at}` })));
  await until(() => calls.length === 400);
  release();
  await until(async () => (await runs.listRuns({ status: 'completed', pageSize: 500 })).runs.length === 200);
  expect(calls).toHaveLength(400);
});

test("a tenant's flood fills the slots, and another tenant's run still goes through", async () => {
  const { calls, service, replica } = await platform(({ runId }) => runId.startsWith('flood'));
  const { orchestrator, register, submit, runs } = await replica({ runSlots: 2 });
  for (let at = 0; at < 6; at++) await submit(contractOf(1), { runId: `flood${at}` });
  await until(() => calls.length === 4);

  await register(service.url, 'quiet');
  await submitRun(orchestrator, { ...CALLER, tenant: 'quiet' }, { contract: contractOf(1) }, 'r');
  await until(
    async () => (await runStatus(orchestrator, { ...REF, tenant: 'quiet' })).status === 'completed',
  );
  expect(calls).toHaveLength(6);
  expect((await runs.getRun({ runId: 'flood2' })).run).toMatchObject({
    status: 'queued',
    waitingFor: 'an orchestrator to take it',
  });
  expect((await runs.cancelRun({ runId: 'flood2' })).run.status).toBe('cancelled');
});

test('a run whose submitter died just after its first event is still taken', async () => {
  const { orchestrator, finish } = await (await platform(() => false)).replica();
  const dying = { ...orchestrator, dispatch: () => Promise.reject(new Error('died')) };
  await expect(submitRun(dying, CALLER, { contract: contractOf(10) }, 'r')).rejects.toThrow('died');
  expect((await finish('r')).status).toBe('completed');
});

test('a replica that stops lets its calls end, tells its watchers to try again, and hands over', async () => {
  const { calls, release, replica } = await platform();
  const first = await replica();
  await first.submit(contractOf(100), { runId: 'r' });
  await until(() => calls.length === 32);
  const second = await replica();
  const watch = first.runs.watchRun({ runId: 'r' })[Symbol.asyncIterator]();
  await watch.next();

  const closed = first.close(60_000);
  await expect(async () => {
    while (!(await watch.next()).done);
  }).rejects.toMatchObject({ code: Code.Unavailable });
  release();
  await closed;
  expect((await second.finish('r')).verdict).toBe('PROGRESS');
  expect(calls).toHaveLength(200);
  expect(await ownership(second.orchestrator.store)).toBe('submitted claimed released claimed finished');
});

test('any replica says what a run waits for and cancels it, and nothing of the run stays behind', async () => {
  const { service, replica } = await platform();
  const [first, second] = await Promise.all([replica(), replica()]);
  await service.close(0);
  await first.submit(contractOf(10), { runId: 'r' });
  const owner = await until(() => [first, second].find(({ orchestrator }) => orchestrator.active.size));
  const other = owner === first ? second : first;
  expect(
    await until(async () => (await other.runs.getRun({ runId: 'r' })).run.waitingFor?.match(/^exec.*/)?.[0]),
  ).toBe('executor:solver@1, which cannot be reached');

  await other.runs.cancelRun({ runId: 'r' });
  const cancelledBy = `test/${other.apiKey.split('_')[2]}`;
  expect(await other.finish('r')).toMatchObject({ status: 'cancelled', cancelledBy });
  const { store } = other.orchestrator;
  expect((await store.run('default', 'r').last()).events).toMatchObject([{ data: { cancelledBy } }]);
  const queue = await RunQueue.open(store.broker);
  await until(async () => (await queue.tenants()).size === 0);
  for (const bucket of [heartbeats, cancellations]) expect(await bucket(store, 'default').list()).toEqual([]);
  expect(await ownership(store)).toBe('submitted claimed finished');
});

test('an owner that has been replaced stops its calls, even with nothing to journal', async () => {
  const { nats, calls, replica } = await platform();
  const first = await replica();
  await first.submit(contractOf(1), { runId: 'r' });
  await until(() => calls.length === 2);
  const store = await nats.openStore();
  await store.run(REF.tenant, REF.runId).claim('rival');
  await heartbeats(store, REF.tenant).put(REF.runId, {});

  await until(() => calls[0].signal.aborted && first.orchestrator.active.size === 0);
  expect(await ownership(store)).toBe('submitted claimed claimed');
});

test('a run goes on after an outage, and repeats no call', async () => {
  const { nats, calls, release, replica } = await platform();
  const { submit, finish, orchestrator } = await replica();
  await submit(contractOf(100), { runId: 'r' });
  await until(() => calls.length === 32);
  await nats.kill();
  release();
  await nats.restart();
  expect((await finish('r')).verdict).toBe('PROGRESS');
  expect(calls).toHaveLength(200);
  expect(await ownership(orchestrator.store)).toBe('submitted claimed finished');
});

test('an outage past every bound makes a run wait, and the results in hand are written after it', async () => {
  const { nats, calls, release, replica } = await platform();
  const { submit, finish, orchestrator } = await replica({ outageMs: 1000, logLevel: 'silent' });
  await submit(contractOf(100), { runId: 'r' });
  await until(() => calls.length === 32);
  const watch = watchRun(orchestrator, REF, new AbortController().signal);
  await watch.next();
  await nats.kill();
  release();
  await expect(runStatus(orchestrator, REF)).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  expect((await watch.next()).value.waitingFor).toBe('NATS, which does not answer');
  await nats.restart();
  await until(() => orchestrator.active.size === 0);

  expect((await finish('r')).verdict).toBe('PROGRESS');
  expect(calls).toHaveLength(200);
  expect(await ownership(orchestrator.store)).toBe('submitted claimed finished');
  expect(await verifyRun(orchestrator.store, REF)).toMatchObject({ verified: true });
});

test('a run waits for room in a full store, and repeats no call', async () => {
  const { calls, release, replica } = await platform();
  const { submit, finish, runs, orchestrator } = await replica();
  const { streams } = orchestrator.store.broker.manager;
  await submit(contractOf(100), { runId: 'r' });
  await until(() => calls.length === 32);
  await streams.update(EVIDENCE_STREAM, { max_bytes: 1 });
  release();
  expect(await awaited(runs, /NATS/)).toBe('NATS, which has no room left');
  await streams.update(EVIDENCE_STREAM, { max_bytes: -1 });

  expect((await finish('r')).verdict).toBe('PROGRESS');
  expect(calls).toHaveLength(200);
  expect(await ownership(orchestrator.store)).toBe('submitted claimed finished');
});

test('runs wait for a temporary directory, and can be cancelled meanwhile', async () => {
  const { orchestrator, runs, finish } = await (await platform(() => false)).replica();
  const { store } = orchestrator;
  const lines = samplesOf(10).map((sample) => `${JSON.stringify(sample)}\n`);
  const digest = await store.blobs(REF.tenant).put(lines.join(''));
  const contract = contractOf(0, { dataset: { datasetId: 'numbers', version: '1', digest } });
  const unqueued = { ...orchestrator, reserve: undefined, dispatch: async () => {} };
  for (const runId of ['r', 'unwanted']) await submitRun(unqueued, CALLER, { contract }, runId);
  vi.stubEnv('TMPDIR', join(writeFiles(), 'absent'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const queue = await RunQueue.open(store.broker);
  for (const runId of ['r', 'unwanted']) await queue.add({ ...REF, runId });

  expect(await awaited(runs, /temporary/)).toContain('cannot be written');
  expect((await runs.cancelRun({ runId: 'unwanted' })).run).toMatchObject({
    status: 'cancelled',
    cancelledBy: expect.stringMatching(/^test\//),
  });
  vi.unstubAllEnvs();
  expect((await finish('r')).status).toBe('completed');
  expect(await ownership(store)).toBe('submitted claimed finished');
});

test('a run waits for a service that is away at Preflight', async () => {
  const { service, replica } = await platform();
  const { submit, runs, finish } = await replica();
  await service.close(0);
  const { dataset } = contractOf(10);
  await submit(contractOf(0, { dataset: { ...dataset, requires: { env: ['PATH'] } } }), { runId: 'r' });
  expect(await awaited(runs, /^exec/)).toBe('executor:solver@1, which cannot be reached');
  await startSdk(solver({ capabilities: { maxInFlight: 512 } }).executor, { port: portOf(service) });
  expect((await finish('r')).report.bundles.execution.coverage).toMatchObject({ succeeded: 20 });
});

test('a service that never answered is not waited for at signing', async () => {
  const { service, replica } = await platform();
  const { run } = await replica();
  await service.close(0);
  const { report } = await run(contractOf(2, { policy: { execution: { maxUnavailableMs: 10 } } }));
  expect(report.bundles.execution.coverage).toMatchObject({ succeeded: 0, failed: 4 });
});

test.each([
  ['comes back', (service) => service.restart(), { status: 'completed', verdict: 'PROGRESS' }],
  [
    'comes back changed',
    (service) => service.restart({ fingerprintFacetsJson: '{"model":"b"}' }),
    { status: 'failed', errorCode: 'service-identity-changed' },
  ],
  ['is given up', (_, runs) => runs.cancelRun({ runId: 'r' }), { status: 'cancelled' }],
])('each owner waits for a plain service that is away at signing, until it %s', async (_, act, ending) => {
  const [nats, service] = await Promise.all([startNats(), plainSolver(80)]);
  onTestFinished(() => nats.stop());
  const first = await testReplica({ nats, services: [service.url] });
  await first.submit(contractOf(40), { runId: 'r' });
  expect(await awaited(first.runs, /^exec/)).toBe('executor:solver@1, which cannot be reached');
  await first.close();

  const { runs, finish, orchestrator } = await testReplica({ nats });
  await until(() => orchestrator.active.size === 1);
  await awaited(runs, /^exec/);
  await act(service, runs);
  expect(await finish('r')).toMatchObject(ending);
  expect(service.calls).toHaveLength(80);
  expect(await ownership(orchestrator.store)).toBe('submitted claimed released claimed finished');
});

test('the fifth crash in a row ends a run, and a hand-over is not one', async () => {
  const [doomed, spared] = await Promise.all([platform(), platform()]);
  const [last, first] = await Promise.all([doomed.replica(), spared.replica()]);
  await Promise.all([orphan(last, 4), orphan(first, 3)]);
  expect(await last.finish('r')).toMatchObject({ status: 'failed', errorCode: 'worker-crashed' });
  expect(doomed.calls).toEqual([]);

  const counts = takeovers(await spared.nats.openStore(), REF.tenant);
  await until(() => spared.calls.length === 20);
  expect((await counts.get('r')).value).toBe(4);
  await first.close(0);
  expect((await counts.get('r')).value).toBe(3);
});

test('a run whose last frame is damaged is listed as failed, and leaves the queue', async () => {
  const { orchestrator, runs } = await (await platform(() => false)).replica({ logLevel: 'silent' });
  const { broker } = orchestrator.store;
  const unqueued = { ...orchestrator, reserve: undefined, dispatch: async () => {} };
  await submitRun(unqueued, CALLER, { contract: contractOf(2) }, 'r');
  await broker.append(runSubject(REF), Buffer.from('damaged'));
  const queue = await RunQueue.open(broker);
  await queue.add(REF);
  await until(async () => (await queue.tenants()).size === 0);
  expect((await runs.listRuns({})).runs).toMatchObject([{ status: 'failed', errorCode: 'STORE_CORRUPT' }]);
});

test('a run that was sealed with a key which has yet to reach this replica is kept', async () => {
  const log = [];
  const { nats, replica } = await platform(() => false);
  const { orchestrator, finish } = await replica({ logDestination: { write: (line) => log.push(line) } });
  const { broker } = orchestrator.store;
  const store = new Store(broker, new Keyring(writeFiles()));
  const elsewhere = { ...orchestrator, store, reserve: undefined, dispatch: async () => {} };
  await submitRun(elsewhere, CALLER, { contract: contractOf(2) }, 'r');
  await (await RunQueue.open(broker)).add(REF);
  await until(() => log.join().includes('STORE_CORRUPT'));
  copyFileSync(join(store.keys.directory, 'key-1.json'), join(nats.keysDir, 'key-2.json'));
  expect((await finish('r')).status).toBe('completed');
});

test('two local commands and a server share a data directory, and each keeps to its own runs', async () => {
  const { service, calls, release } = await platform();
  const dataDir = writeFiles();
  const local = async () => localApi([service.url], await openStore({ dataDir }));
  const all = await Promise.all([
    local(),
    local(),
    testReplica({ store: { dataDir }, services: [service.url] }),
  ]);
  await Promise.all(all.map(({ submit }, at) => submit(contractOf(5), { runId: `r${at}` })));
  await until(() => calls.length === 30);
  expect(all.map(({ orchestrator }) => orchestrator.active.size)).toEqual([1, 1, 1]);

  await all[0].runs.cancelRun({ runId: 'r2' });
  expect((await all[1].finish('r2')).status).toBe('cancelled');
  release();
  expect((await all[2].finish('r0')).status).toBe('completed');
  await all[0].close();
  expect((await all[2].finish('r1')).status).toBe('completed');
  expect(calls).toHaveLength(30);
});

test('a replica with keys of its own is refused', async () => {
  const { nats, replica } = await platform();
  await replica();
  await expect(replica({ nats: { ...nats, keysDir: writeFiles() } })).rejects.toThrow(
    /lacks the key.*same keys/,
  );
});
