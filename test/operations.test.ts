import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { createClient, uploadFile } from '../orchestrator/apps/client/client.entry.js';
import { backUp, restore } from '../orchestrator/platform/operations/backup.js';
import { submitRun } from '../orchestrator/platform/runs/submit.js';
import { openStore } from '../orchestrator/store/store.js';
import { testNats } from './support/broker.js';
import { evalmesh } from './support/cli.js';
import { writeFile, writeFiles } from './support/files.js';
import { collect } from './support/journal.js';
import { testReplica } from './support/replica.js';
import { contractOf, served, solver } from './support/runs.js';

it('is alive always, and ready only while NATS answers', async () => {
  const nats = await testNats();
  const { url } = await testReplica({ nats, logLevel: 'silent' });
  const statuses = () =>
    Promise.all(['healthz', 'readyz'].map(async (path) => (await fetch(`${url}/${path}`)).status));
  const metrics = async () => (await fetch(`${url}/metrics`)).text();
  expect(await statuses()).toEqual([200, 200]);
  expect(await metrics()).toContain('evalmesh_store_up 1');
  await nats.kill();
  expect(await Promise.all([statuses(), metrics()])).toEqual([
    [200, 503],
    expect.stringContaining('evalmesh_store_up 0'),
  ]);
  await nats.restart();
  await expect.poll(statuses, { timeout: 30_000 }).toEqual([200, 200]);
});

it('restores a live backup elsewhere: confirmed keys work, runs verify, and an unfinished run goes on', async () => {
  const gate = new EventEmitter();
  let held = Promise.resolve([]);
  const { executor } = solver({ execute: () => held.then(() => ({ output: 'yes' })) });
  const nats = await testNats();
  const server = await testReplica({ nats, services: [(await served(executor)).url] });
  const before = createClient(server);
  for (const runId of ['erased', 'kept']) await server.run(contractOf(20), { runId });
  await before.admin.eraseGold({ runId: 'erased' });
  const large = await uploadFile(before.runs, writeFile('large', randomBytes(3 * 2 ** 20)));
  held = once(gate, 'open');
  await server.submit(contractOf(20), { runId: 'unfinished' });

  const home = writeFiles();
  const source = ['--nats', nats.url, '--keys-dir', nats.keysDir];
  const [backup, mistyped] = await Promise.all([
    evalmesh(home, 'backup', 'copy', ...source),
    evalmesh(home, 'backup', 'other', ...source.slice(0, 3), 'typo'),
  ]);
  expect(backup.exitCode, backup.stderr).toBe(0);
  expect(mistyped).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('check --keys-dir') });
  const [restored, overwriting] = await Promise.all([
    evalmesh(home, 'restore', 'copy', '--data-dir', 'new'),
    evalmesh(home, 'restore', 'copy', ...source),
  ]);
  expect(restored.stderr).toContain('Runs: 3. Unfinished: 1.');
  expect(overwriting).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('not empty') });
  await server.close(0);
  gate.emit('open');
  expect((await evalmesh(home, 'reopen', '--no-replay', '--data-dir', 'new')).stdout).toBe(
    'Queued the unfinished run unfinished.',
  );
  await evalmesh(home, 'keys', 'confirm', '--all', '--data-dir', 'new');

  const replica = await testReplica({ store: { dataDir: join(home, 'new') } });
  const after = createClient({ url: replica.url, apiKey: server.apiKey });
  expect((await replica.finish('unfinished')).status).toBe('completed');
  for (const [runId, gold] of Object.entries({ erased: 'erased', kept: 'checked', unfinished: 'checked' }))
    expect(JSON.parse((await after.audit.verifyRun({ runId })).verificationJson)).toMatchObject({
      verified: true,
      gold,
    });
  expect((await after.runs.listRuns({})).runs).toHaveLength(3);
  expect(await replica.orchestrator.store.blobs('default').get(large)).toHaveLength(3 * 2 ** 20);

  appendFileSync(join(home, 'copy/EVALMESH_AUDIT.tar.s2'), 'x');
  expect((await evalmesh(home, 'restore', 'copy', '--data-dir', 'third')).stderr).toContain(
    'missing or damaged',
  );
});

it('restores past a damaged run, names it, and strands no other', async () => {
  const { run, orchestrator } = await testReplica({ services: [(await served(solver().executor)).url] });
  const { store } = orchestrator;
  await run(contractOf(4), { runId: 'damaged' });
  await store.blobs('default').delete((await store.run('default', 'damaged').receipt()).reportDigest);
  const unqueued = { ...orchestrator, reserve: undefined, dispatch: async () => {} };
  await submitRun(unqueued, { tenant: 'default', actor: 'test' }, { contract: contractOf(4) }, 'waiting');
  const [copy, dataDir] = [writeFiles(), writeFiles()];
  await backUp(store, copy);

  const fresh = await openStore({ dataDir });
  expect(await restore(fresh, copy).finally(() => fresh.close())).toMatchObject({
    runs: 2,
    unfinished: 1,
    damaged: [{ runId: 'damaged' }],
  });
  await evalmesh(dataDir, 'reopen', '--no-replay', '--data-dir', '.');
  expect((await (await testReplica({ store: { dataDir } })).finish('waiting')).status).toBe('completed');
});

it('refuses new work when JetStream is full, and loses nothing old', async () => {
  const nats = await testNats({ jetstream: 'max_file_store: 1MB' });
  const { executor, calls } = solver();
  const server = await testReplica({ nats, services: [(await served(executor)).url] });
  const { runs, audit, results } = createClient(server);
  const old = await server.run(contractOf(20));
  const blobs = server.orchestrator.store.blobs('default');
  for (let size = 2 ** 18; size >= 16; size /= 4) while (await blobs.put(randomBytes(size)).catch(() => {}));

  calls.length = 0;
  await expect(server.submit(contractOf(20), { runId: 'new' })).rejects.toThrow('STORE_FULL');
  await expect(uploadFile(runs, writeFile('more', randomBytes(5000)))).rejects.toThrow('STORE_FULL');
  expect(calls).toEqual([]);
  expect((await runs.listRuns({})).runs.map(({ runId }) => runId)).toEqual([old.runId]);
  expect(await server.finish(old.runId)).toEqual(old);
  expect((await audit.verifyRun(old)).verified).toBe(true);
  expect(await collect(audit.exportArchive({ runId: old.runId }))).not.toEqual([]);
  expect((await results.listSamples({ runId: old.runId })).samples).toHaveLength(20);
});

it('fails a backup that NATS breaks off', async () => {
  const user = '{ user: u, password: p, permissions { publish { deny: "$JS.SNAPSHOT.ACK.>" } } }';
  const nats = await testNats({ config: `authorization { users: [${user}] }` });
  const store = await nats.openStore({ url: nats.url.replace('//', '//u:p@') });
  await store.blobs('default').put(randomBytes(12 * 2 ** 20));
  await expect(backUp(store, writeFiles())).rejects.toThrow('broke off');
});
