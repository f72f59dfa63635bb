// Tenants that fill their quota, the store, and what is kept in reserve.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { execaNode } from 'execa';
import { expect, it, vi } from 'vitest';
import { createClient } from '../../orchestrator/apps/client/client.entry.js';
import { recountUsage, usageOf } from '../../orchestrator/platform/access/usage.js';
import { AUDIT_STREAM } from '../../orchestrator/store/subjects.js';
import { ROLES } from '../../schemas/access-event.js';
import { testNats } from '../support/broker.js';
import { CLI } from '../support/cli.js';
import { startCluster } from '../support/cluster.js';
import { testReplica } from '../support/replica.js';
import { contractOf, localApi, runsOf, served, solver } from '../support/runs.js';

const MB = 2 ** 20;
const PATIENCE = { timeout: 60_000, interval: 100 };

const probe = async ({ url }, query = '') => {
  const response = await fetch(`${url}/readyz${query}`);
  return `${response.status} ${(await response.text()).trim()}`;
};

/** A contract whose versions can stand beside those of other sizes. */
const sized = (count: number) =>
  contractOf(count, { version: `${count}`, dataset: { ...contractOf(count).dataset, version: `${count}` } });

async function tenantOf(server, tenant: string, serviceUrl: string) {
  await server.register(serviceUrl, tenant);
  const apiKey = await server.keyFor(ROLES, tenant);
  const client = createClient({ url: server.url, apiKey });
  async function* chunks(size) {
    yield { chunk: randomBytes(size) };
  }
  const upload = (size) => client.runs.uploadBlob(chunks(size));
  return {
    ...client,
    ...runsOf(client.runs),
    apiKey,
    upload,
    /** Uploads until even a little is refused, and returns that refusal. */
    async flood() {
      for (let size = MB; ; ) {
        const refusal = await upload(size).then(
          () => undefined,
          (error) => error,
        );
        if (refusal && size <= 1024) return refusal.message;
        if (refusal) size /= 4;
      }
    },
    awaited: (runId, pattern) =>
      vi.waitFor(
        async () => expect((await client.runs.getRun({ runId })).run.waitingFor).toMatch(pattern),
        PATIENCE,
      ),
  };
}

/** Its calls wait for `release`, and each wrong answer takes twice `size` bytes. */
function bulkySolver(size: number) {
  let release: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const made = solver({
    async execute({ input, config }) {
      await released;
      await sleep(100);
      return { output: input % 10 < config.skill ? 'yes' : randomBytes(size).toString('hex') };
    },
  });
  return { ...made, release };
}

it('keeps one tenant from filling the store for the others, by default', async () => {
  const server = await testReplica({ nats: await testNats({ jetstream: 'max_file_store: 8MB' }) });
  const { url } = await served(solver().executor);
  const [greedy, quiet] = [await tenantOf(server, 'greedy', url), await tenantOf(server, 'quiet', url)];
  const old = await greedy.run(sized(10), { runId: 'old' });
  await Promise.allSettled(Array.from({ length: 20 }, () => greedy.upload(MB)));
  expect(await greedy.flood()).toMatch(/QUOTA_EXCEEDED: the tenant greedy has stored 5\.\d MB of its quota/);
  await expect(greedy.submit(sized(200))).rejects.toThrow('QUOTA_EXCEEDED');
  expect(await greedy.run(sized(10), { runId: 'old' })).toEqual(old);

  expect((await quiet.run(sized(50))).verdict).toBe('PROGRESS');
  expect(await probe(server)).toBe('200 ready');
  const cli = (...words) =>
    execaNode(CLI, words, {
      env: { EVALMESH_SERVER: server.url, EVALMESH_API_KEY: greedy.apiKey },
      reject: false,
    });
  expect((await cli('quota', 'none')).stderr).toContain('only an operator');
  expect((await cli('erase', '--uploads')).stdout).toMatch(/^Erased \d+ uploads that no run uses/);
  expect(JSON.parse((await cli('quota', '--json')).stdout).usedBytes).toBeLessThan(MB / 4);
  expect((await greedy.audit.verifyRun({ runId: 'old' })).verified).toBe(true);
  expect((await greedy.run(sized(10))).status).toBe('completed');
});

it('makes a run wait at its quota with every paid call stored, and carries it on when that is raised', async () => {
  const nats = await testNats();
  const first = await testReplica({ nats });
  const { executor, calls, release } = bulkySolver(2000);
  const team = await tenantOf(first, 'team', (await served(executor)).url);
  const quota = (size) =>
    execaNode(CLI, ['quota', size, '--tenant', 'team', '--nats', nats.url, '--keys-dir', nats.keysDir]);
  await team.submit(sized(300), { runId: 'r' });
  await vi.waitUntil(() => calls.length === 32, PATIENCE);
  expect((await quota('1KB')).stdout).toMatch(/has stored \d+.* KB\. Its quota is 1 KB\./);
  release();
  await team.awaited('r', /quota/);
  expect(calls.length).toBeLessThan(600);

  // Nothing that was paid for is held only in this replica's memory.
  await first.close(0);
  const second = await testReplica({ nats });
  await quota('1GB');
  const { finish } = runsOf(createClient({ url: second.url, apiKey: team.apiKey }).runs);
  expect((await finish('r')).verdict).toBe('PROGRESS');
  expect(calls).toHaveLength(600);

  await second.close(0);
  const counter = await nats.openStore();
  const booked = await usageOf(counter, 'team');
  await counter.clearBucket('usage');
  await recountUsage(counter);
  expect(booked).toBeGreaterThan(MB);
  expect((await usageOf(counter, 'team')) / booked).toBeCloseTo(1, 1);
});

it.each(['one node', 'a cluster'])('revokes, cancels and erases on %s that is full', async (topology) => {
  const cluster = topology === 'a cluster' && (await startCluster({ maxFileStore: '8MB' }));
  // The audit stream as 0.1.0 made it, which the user `orchestrator` may not bring up to date.
  const admin = cluster && (await cluster.openStore()).broker.manager;
  if (admin) await admin.streams.update(AUDIT_STREAM, { max_consumers: -1 });
  const server = await testReplica(
    cluster
      ? { store: { nats: cluster.login('orchestrator'), keysDir: cluster.keysDir } }
      : { nats: await testNats({ jetstream: 'max_file_store: 8MB' }) },
  );
  const { store } = server.orchestrator;
  const { executor, calls, release } = bulkySolver(20_000);
  const team = await tenantOf(server, 'team', (await served(executor)).url);
  const leaked = await team.admin.createKey({ name: 'leaked', roles: ROLES });
  await store.access('team').append('operator', 'quota.set', { quota: 'none' });
  await team.submit(sized(100), { runId: 'r' });
  await vi.waitUntil(() => calls.length === 32, PATIENCE);
  expect(await team.flood()).toContain('STORE_FULL');
  // Even the room for the results of calls in flight goes.
  const blobs = store.blobs('team');
  for (let size = 2 ** 18; size >= 16; size /= 4) while (await blobs.put(randomBytes(size)).catch(() => {}));
  release();
  await team.awaited('r', /no room/);

  expect(await probe(server)).toBe('503 not ready: the store is full');
  expect(await probe(server, '?exclude=room')).toBe('200 ready');
  await expect(team.submit(sized(4))).rejects.toThrow('STORE_FULL');
  await team.admin.revokeKey(leaked.key);
  const holder = createClient({ url: server.url, apiKey: leaked.apiKey });
  await expect(holder.admin.whoAmI({})).rejects.toThrow('was revoked');
  await team.runs.cancelRun({ runId: 'r' });
  expect(await team.finish('r')).toMatchObject({ status: 'cancelled', cancelledBy: expect.any(String) });
  await team.admin.eraseGold({ runId: 'r' });
  expect((await team.audit.verifyRun({ runId: 'r' })).verified).toBe(true);
  await team.admin.eraseUploads({});
  expect(await probe(server)).toBe('200 ready');
  expect((await team.run(sized(4))).status).toBe('completed');
  if (!cluster) return;
  expect((await admin.getAccountInfo()).limits).toMatchObject({ max_consumers: 1_000_000, max_storage: -1 });

  // Another user of this NATS keeps to no reserve. The cluster then loses its leaders, and clients are told why.
  await store.broker.ensureStreams({ name: 'OTHER', subjects: ['evalmesh.other'] });
  // A publish can also fail before the store is full, while a leader is chosen.
  await vi.waitFor(async () => {
    while (await store.broker.client.publish('evalmesh.other', randomBytes(MB / 2)).catch(() => {}));
    await expect(team.admin.createKey({ name: 'late', roles: ['viewer'] })).rejects.toThrow('STORE_FULL');
  }, 60_000);
  await expect(team.admin.revokeKey({ keyId: team.apiKey.split('_')[2] })).rejects.toThrow('STORE_FULL');
  await expect(team.submit(sized(4))).rejects.toThrow('STORE_FULL');
  expect(await probe(server)).toBe('503 not ready: the store is full');
});

it('stops a command before its store is full, and repeats no call when it is resumed', async () => {
  const nats = await testNats({ jetstream: 'max_file_store: 16MB' });
  const { executor, calls, release } = bulkySolver(100);
  const { url } = await served(executor);
  const first = await localApi([url], await nats.openStore());
  const blobs = (await nats.openStore()).blobs('default');
  await first.submit(sized(400), { runId: 'r' });
  await vi.waitUntil(() => calls.length === 32, PATIENCE);
  const ballast = await blobs.put(randomBytes(14_700 * 1024));
  release();
  await expect(first.lost).rejects.toMatchObject({ code: 'STORE_FULL' });

  await blobs.delete(ballast);
  const second = await localApi([url], await nats.openStore());
  expect((await second.run(sized(400), { runId: 'r' })).verdict).toBe('PROGRESS');
  expect(calls).toHaveLength(800);
});
