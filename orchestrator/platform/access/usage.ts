// How many bytes each tenant has stored. NATS counts only whole streams, so each process adds up what it
// writes and erases, and books that in a bucket. A crash loses a second's worth, which a daily count mends.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { measureBlobs } from '../../store/blobs.js';
import type { Store } from '../../store/store.js';
import { AUDIT_STREAM, decodeToken, EVIDENCE_STREAM } from '../../store/subjects.js';
import { listTenants } from './ledger.js';

const BOOK_EVERY_MS = 1000;
const HOUR_MS = 3_600_000;

/** A bucket takes a rival's equal value for one's own, so each write has a mark. */
const counts = (store: Store, tenant: string) =>
  store.bucket<{ bytes: number; mark: string }>('usage', tenant);
const schedule = (store: Store) => store.bucket<{ dueMs: number; mark: string }>('usage', '');

/** The last booking or reading of each connection. */
const turns = new WeakMap<object, Promise<unknown>>();

/** One at a time, so that nobody sees an amount both in the bucket and outside it, or in neither. */
function inTurn<T>({ broker }: Store, task: () => Promise<T>): Promise<T> {
  const result = (turns.get(broker.room) ?? Promise.resolve()).then(task);
  turns.set(
    broker.room,
    result.catch(() => {}),
  );
  return result;
}

const bookedOf = async (store: Store, tenant: string) =>
  (await counts(store, tenant).get('bytes'))?.value.bytes ?? 0;

export async function usageOf(store: Store, tenant: string): Promise<number> {
  const { room } = store.broker;
  const read = async () => Math.max(0, (await bookedOf(store, tenant)) + (room.unbooked.get(tenant) ?? 0));
  // Readers wait for each other only if a booking came between.
  const turn = turns.get(room);
  await turn;
  const bytes = await read();
  return turns.get(room) === turn ? bytes : inTurn(store, read);
}

/** Tells the other processes what this one has stored and erased. */
export async function bookUsage(store: Store): Promise<void> {
  const { room } = store.broker;
  for (const tenant of [...room.unbooked.keys()]) {
    await inTurn(store, async () => {
      const change = room.unbooked.get(tenant) ?? 0;
      for (let isBooked = change === 0; !isBooked; ) {
        const { value, revision = 0 } = (await counts(store, tenant).get('bytes')) ?? {};
        const next = { bytes: (value?.bytes ?? 0) + change, mark: randomUUID() };
        isBooked = (await counts(store, tenant).update('bytes', next, revision)) !== undefined;
      }
      const rest = (room.unbooked.get(tenant) ?? 0) - change;
      if (rest === 0) room.unbooked.delete(tenant);
      else room.unbooked.set(tenant, rest);
    });
  }
}

/** Reads the size of every message, and corrects each tenant's count. Writes can go on meanwhile. */
export async function recountUsage(store: Store): Promise<void> {
  const { broker } = store;
  await bookUsage(store);
  const sources = [
    { stream: AUDIT_STREAM, subject: 'evalmesh.audit.>' },
    { stream: EVIDENCE_STREAM, subject: 'evalmesh.evidence.>' },
  ];
  const errors = new Map<string, number>();
  const add = (tenant: string, bytes: number) => errors.set(tenant, (errors.get(tenant) ?? 0) + bytes);
  const known = new Set(await listTenants(store));
  for (const tenant of known) add(tenant, -(await bookedOf(store, tenant)));
  const ends = await Promise.all(sources.map(async (address) => (await broker.last(address))?.sequence ?? 0));

  for await (const { tenant, bytes } of measureBlobs(broker)) add(tenant, bytes);
  for (const [at, address] of sources.entries()) {
    for await (const { subject, bytes, size } of broker.scan(address, { to: ends[at], sizesOnly: true }))
      add(decodeToken(subject.split('.')[2] ?? ''), size ?? bytes.length);
  }
  for (const [tenant, error] of errors)
    broker.room.count(tenant, known.has(tenant) ? error : error - (await bookedOf(store, tenant)));
  await bookUsage(store);
}

/** A server's part: it books every second, and one of the replicas counts again each day. */
export function keepUsage(store: Store, onError: (error: unknown) => void, signal: AbortSignal): void {
  async function every(intervalMs: number, task: (store: Store) => Promise<void>): Promise<void> {
    while (!signal.aborted) {
      await task(store).catch((error) => signal.aborted || onError(error));
      await sleep(intervalMs, undefined, { signal, ref: false }).catch(() => {});
    }
  }
  void every(BOOK_EVERY_MS, bookUsage);
  void every(HOUR_MS, recountIfDue);
}

/** A store that has never been counted is due. */
async function recountIfDue(store: Store): Promise<void> {
  const dueIn = (hours: number) => ({ dueMs: Date.now() + hours * HOUR_MS, mark: randomUUID() });
  const { value, revision = 0 } = (await schedule(store).get('recount')) ?? {};
  if (value && value.dueMs > Date.now()) return;
  // Should this replica die on the way, another starts again in an hour.
  if (!(await schedule(store).update('recount', dueIn(1), revision))) return;
  await recountUsage(store);
  await schedule(store).put('recount', dueIn(24));
}
