import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { startNats, type TestNats } from '../../../test/support/nats.js';
import { RunQueue } from './queue.js';

let nats: TestNats;
let queue: RunQueue;
beforeAll(async () => {
  nats = await startNats();
  queue = await RunQueue.open((await nats.openStore()).broker);
});
afterAll(() => nats.stop());

async function take(tenant) {
  const entry = await vi.waitFor(async () => (await queue.take(tenant)) ?? Promise.reject(), 30_000);
  entry.letGo();
  return entry;
}

test('a run has one entry however often it is added, and can have another once that is removed', async () => {
  const ref = { tenant: 'a.b *', runId: 'é > 1' };
  await Promise.all([queue.add(ref), queue.add(ref), queue.add(ref)]);
  const entry = await take(ref.tenant);
  expect(entry.ref).toEqual(ref);
  await queue.add(ref);
  expect(await queue.take(ref.tenant)).toBeUndefined();

  entry.remove();
  await vi.waitUntil(async () => !(await queue.tenants()).has(ref.tenant), 30_000);
  await queue.add(ref);
  expect((await take(ref.tenant)).deliveries).toBe(1);
});

test('an entry survives a killed broker, and goes only to its own tenant', async () => {
  await queue.add({ tenant: 'durable', runId: 'r' });
  await nats.restart();
  expect(await queue.tenants()).toContain('durable');
  expect(await queue.take('another')).toBeUndefined();
  expect((await take('durable')).ref.runId).toBe('r');
});

test('an entry that is given back comes again, and an earlier delivery can still remove it', async () => {
  for (const runId of ['first', 'second']) await queue.add({ tenant: 't', runId });
  const first = await take('t');
  first.giveBack();
  const entries = [await take('t'), await take('t')];
  expect(entries.map(({ ref, deliveries }) => `${ref.runId} ${deliveries}`).sort()).toEqual([
    'first 2',
    'second 1',
  ]);

  first.remove();
  entries.find(({ ref }) => ref.runId === 'second').remove();
  await vi.waitUntil(async () => !(await queue.tenants()).has('t'), 30_000);
});
