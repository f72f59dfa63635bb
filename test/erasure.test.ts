import { once } from 'node:events';
import { expect, it, vi } from 'vitest';
import { createClient, uploadFile } from '../orchestrator/apps/client/client.entry.js';
import { sweep } from '../orchestrator/platform/operations/retention.js';
import { AdminService } from '../proto/gen/evalmesh/v1/admin_service_pb.js';
import { canonicalJson } from '../schemas/json.js';
import { evalmesh } from './support/cli.js';
import { writeFile, writeFiles } from './support/files.js';
import { collect } from './support/journal.js';
import { testReplica } from './support/replica.js';
import { contractOf, localApi, samplesOf, served, solver } from './support/runs.js';
import { isOnDisk } from './support/stored.js';
import { tarOf } from './support/tar.js';

const DAY_MS = 86_400_000;

async function start(overrides = {}) {
  const dataDir = writeFiles();
  const { url } = await served(solver(overrides).executor);
  const server = await testReplica({ store: { dataDir }, services: [url] });
  const client = createClient(server);
  const { store } = server.orchestrator;
  return {
    ...server,
    ...client,
    dataDir,
    store,
    isOnDisk: (text) => isOnDisk(dataDir, text),
    goldOf: async (runId) => {
      const { verified, gold } = JSON.parse((await client.audit.verifyRun({ runId })).verificationJson);
      return verified && gold;
    },
    erasures: async () =>
      (await collect(store.access('default').events())).filter(({ eventKind }) =>
        eventKind.endsWith('.erased'),
      ),
  };
}

const contractWith = (name, extra = {}) => {
  const samples = samplesOf(4).map((sample) => ({ ...sample, expected: `${name}-gold`, ...extra }));
  return contractOf(0, { contractId: name, dataset: { datasetId: name, version: '1', samples } });
};

/** Uploads the contract's samples, as the command line does each time. */
async function uploaded(runs, { dataset: { samples, ...dataset }, ...contract }) {
  const file = writeFile('samples.jsonl', samples.map((sample) => `${canonicalJson(sample)}\n`).join(''));
  return { ...contract, dataset: { ...dataset, digest: await uploadFile(runs, file) } };
}

it('erases evidence, dataset and workspaces once no other run needs them, and the runs still verify', async () => {
  const { run, runs, admin, results, isOnDisk, goldOf, erasures, dataDir } = await start({
    capabilities: { workspace: true },
    execute: () => ({ output: 'the-output' }),
  });
  const upload = async (content) => ({
    digest: await uploadFile(runs, writeFile('w.tar', tarOf({ path: 'a', content }))),
  });
  const contract = contractWith('a', { controls: { workspace: await upload('sample-workspace') } });
  contract.variants[0].workspace = { bySampleId: { s0: await upload('variant-workspace') } };
  await run(contract, { runId: 'first' });
  await run(contract, { runId: 'rescored', reuse: { runId: 'first', depth: 'execution' } });
  await run(contract, { runId: 'retried', reuse: { runId: 'rescored', depth: 'failed-calls' } });
  await run(contract, { runId: 'apart', reuse: { runId: 'first', fresh: ['old', 'new'] } });
  const traces = () => ['the-output', 'a-gold', 'sample-workspace', 'variant-workspace'].map(isOnDisk);

  expect(await admin.eraseGold({ runId: 'first', reasonCode: 'ticket-7' })).toMatchObject({
    derivedRunIds: ['rescored', 'retried'],
    sharingRunIds: ['apart'],
  });
  expect((await erasures()).map(({ data }) => data)).toEqual(
    ['retried', 'rescored', 'first'].map((runId) => ({ runId, reasonCode: 'ticket-7' })),
  );
  expect(traces()).toEqual([true, true, true, true]);
  for (const runId of ['first', 'rescored', 'retried']) {
    await expect(results.getSample({ runId, sampleId: 's0' })).rejects.toThrow('GOLD_ERASED');
    expect((await results.listSamples({ runId })).samples).toHaveLength(4);
    await expect(run(contract, { reuse: { runId }, runId: 'late' })).rejects.toThrow('GOLD_ERASED');
  }
  expect((await results.getSample({ runId: 'apart', sampleId: 's0' })).sampleJson).toContain('a-gold');
  await expect(runs.getRun({ runId: 'late' })).rejects.toThrow('RUN_NOT_FOUND');

  await admin.eraseGold({ runId: 'first' });
  expect((await evalmesh(dataDir, 'erase', 'apart', '--data-dir', dataDir)).stdout).toMatch(
    /^Erased .* stay\.$/,
  );
  expect(traces()).toEqual([false, false, false, false]);
  expect(await erasures()).toHaveLength(4);
  expect(await Promise.all(['first', 'rescored', 'retried'].map(goldOf))).toEqual([
    'erased',
    'erased',
    'erased',
  ]);
  expect((await run(contract, { runId: 'first' })).status).toBe('completed');
  expect(traces()).toEqual([false, false, false, false]);
});

it("erases no unfinished run, none that one is built on, and no other run's plan", async () => {
  const { run, submit, runs, admin, goldOf } = await start({
    capabilities: { workspace: true, maxInFlight: 64 },
    execute: ({ signal }) => once(signal, 'abort'),
  });
  const contract = { ...contractWith('a'), policy: { execution: { timeoutMs: 1500 } } };
  const { planDigest } = await run(contract, { runId: 'first' });
  await submit(contract, { runId: 'retry', reuse: { runId: 'first', depth: 'failed-calls' } });
  await expect(admin.eraseGold({ runId: 'retry' })).rejects.toThrow('RUN_UNFINISHED');
  await expect(admin.eraseGold({ runId: 'first' })).rejects.toThrow('RUN_IN_USE');
  await runs.cancelRun({ runId: 'retry' });

  await submit(contractWith('b', { controls: { workspace: { digest: planDigest } } }), { runId: 'odd' });
  await runs.cancelRun({ runId: 'odd' });
  await admin.eraseGold({ runId: 'odd' });
  expect(await goldOf('first')).toBe('checked');
});

it('erases what outlives the retention, stray uploads included, and opens no run when nothing is due', async () => {
  const { run, runs, admin, orchestrator, store, isOnDisk, goldOf, erasures } = await start();
  await uploadFile(runs, writeFile('stray.jsonl', 'stray-gold'));
  const old = await run(contractWith('old'));
  const young = await run(contractWith('young'));
  const listRuns = vi.spyOn(store, 'listRuns');
  await sweep(orchestrator, 'default', Date.now() + 1000 * DAY_MS);
  await expect(admin.setRetention({ goldDays: 0 })).rejects.toThrow('goldDays');
  await admin.setRetention({ goldDays: 30 });
  await sweep(orchestrator, 'default', Date.now() + 29 * DAY_MS);
  expect(listRuns).not.toHaveBeenCalled();

  const due = Date.parse(young.finishTime) + 30 * DAY_MS;
  await sweep(orchestrator, 'default', due);
  expect([await goldOf(old.runId), await goldOf(young.runId)]).toEqual(['erased', 'checked']);
  expect(['old-gold', 'stray-gold', 'young-gold'].map(isOnDisk)).toEqual([false, false, true]);
  expect(await erasures()).toMatchObject([
    { actor: 'retention', eventKind: 'gold.erased' },
    { actor: 'retention', eventKind: 'upload.erased' },
  ]);
  await sweep(orchestrator, 'default', due);
  expect(listRuns).toHaveBeenCalledOnce();
});

it('completes an erasure that was cut off after its journal entry', async () => {
  const { run, admin, orchestrator, store, isOnDisk, goldOf, erasures } = await start();
  const { runId } = await run(contractWith('a'));
  vi.spyOn(store.broker, 'shred').mockRejectedValueOnce(new Error('cut off'));
  await expect(admin.eraseGold({ runId })).rejects.toThrow('internal error');
  expect([await goldOf(runId), (await erasures()).length]).toEqual(['checked', 1]);
  await sweep(orchestrator, 'default');
  expect([await goldOf(runId), isOnDisk('a-gold')]).toEqual(['erased', false]);
});

it('keeps the scores of an erased run, and of one built on it, when the views are lost', async () => {
  const { run, admin, results, store } = await start();
  await run(contractWith('a'), { runId: 'first' });
  await run(contractWith('a'), { runId: 'rescored', reuse: { runId: 'first', depth: 'execution' } });
  const list = () => Promise.all(['first', 'rescored'].map((runId) => results.listSamples({ runId })));
  const before = await list();
  await admin.eraseGold({ runId: 'first' });
  await store.clearBucket('scores');
  await results.rebuildViews({});
  expect(await list()).toEqual(before);
});

it("erases the dataset again when an erased run's submission is repeated", async () => {
  const server = await start();
  const laptop = await localApi([(await served(solver().executor)).url]);
  for (const { run, runs, client, orchestrator } of [server, laptop]) {
    const submit = async () => run(await uploaded(runs, contractWith('a')), { runId: 'r' });
    await submit();
    const { store } = orchestrator;
    const { datasetDigest } = (await store.run('default', 'r').submitted()).data;
    await client(AdminService).eraseGold({ runId: 'r' });
    expect((await submit()).status).toBe('completed');
    if (orchestrator.shared) await sweep(orchestrator, 'default');
    expect(await store.blobs('default').has(datasetDigest)).toBe(false);
  }
});

it('spares a dataset that has just been uploaded again, and none that was only in use', async () => {
  const { run, runs, admin, orchestrator, isOnDisk, goldOf } = await start();
  await admin.setRetention({ goldDays: 30 });
  const sweepUpTo = (timeMs) => sweep(orchestrator, 'default', timeMs + 30 * DAY_MS);
  const contracts = [await uploaded(runs, contractWith('again')), await uploaded(runs, contractWith('once'))];
  const [again, once] = [await run(contracts[0]), await run(contracts[1])];
  const dueMs = Date.parse(once.finishTime) + 1;
  await vi.waitUntil(() => Date.now() > dueMs);
  // Both uploads are due before their runs are, and so are noted as still in use.
  await sweepUpTo(Date.parse(again.finishTime));
  await uploaded(runs, contractWith('again'));
  await sweepUpTo(dueMs);
  expect([await goldOf(again.runId), await goldOf(once.runId)]).toEqual(['erased', 'erased']);
  expect(['again-gold', 'once-gold'].map(isOnDisk)).toEqual([true, false]);
  await sweepUpTo(Date.now() + 1);
  expect(isOnDisk('again-gold')).toBe(false);
});

it('erases past a damaged run, and keeps the datasets that an unreadable one may need until it is erased', async () => {
  const { run, admin, store, orchestrator, isOnDisk, goldOf } = await start();
  for (const runId of ['a', 'b', 'damaged']) await run(contractWith(runId), { runId });
  const { planDigest, submissionDigest } = (await store.run('default', 'damaged').submitted()).data;
  await store.blobs('default').delete(planDigest);
  expect((await admin.eraseGold({ runId: 'a' })).sharingRunIds).toEqual([]);
  expect(['a-gold', 'damaged-gold'].map(isOnDisk)).toEqual([false, true]);

  await store.blobs('default').delete(submissionDigest);
  expect((await admin.eraseGold({ runId: 'b' })).sharingRunIds).toEqual(['damaged']);
  expect([await goldOf('b'), isOnDisk('b-gold')]).toEqual(['erased', true]);
  await expect(sweep(orchestrator, 'default')).rejects.toThrow('run damaged');
  await admin.eraseGold({ runId: 'damaged' });
  expect(['b-gold', 'damaged-gold'].map(isOnDisk)).toEqual([false, false]);
});
