// A run's score table is built on first use, stored as a blob, and kept in memory while there is room.

import { promisify } from 'node:util';
import { deserialize, serialize } from 'node:v8';
import { gunzip, gzip } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import { EvalmeshError } from '../../../schemas/errors.js';
import { digestBytes } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { must } from '../../core/plan/checks.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import { AccessLedger } from '../access/ledger.js';
import { StoredRun } from '../runs/documents.js';
import { keyOf } from '../runs/orchestrator.js';
import { buildScoreTable, evidenceRunIds, type ScoreTable, TABLE_FORMAT } from './score-table.js';

const CACHE_BYTES = 128 * 2 ** 20;
const LARGE_RUN_TRIALS = 10_000;

/** A run that has a report. */
export interface Finished {
  run: StoredRun;
  plan: Plan;
  report: Report;
}

export interface Result extends Finished {
  table: ScoreTable;
}

interface Pointer {
  format: number;
  digest: string;
}

interface Built {
  table: ScoreTable;
  unstored?: EvalmeshError;
}

/** By tenant and digest, so that no entry is ever stale. */
const tables = new LRUCache<string, ScoreTable>({ maxSize: CACHE_BYTES });
const builds = new WeakMap<Store, Map<string, Promise<Built>>>();

const pointers = (store: Store, tenant: string) => store.bucket<Pointer>('scores', tenant);

export async function openFinished(store: Store, ref: RunRef): Promise<Finished> {
  const run = await StoredRun.open(store, ref);
  const { plan, report } = await run.source();
  return { run, plan, report };
}

export async function openResult(store: Store, ref: RunRef): Promise<Result> {
  return withTable(store, await openFinished(store, ref));
}

/** Builds a large run's table before anyone waits for it. Whatever fails here is met again on first use. */
export async function warmResult(store: Store, ref: RunRef): Promise<void> {
  try {
    const finished = await openFinished(store, ref);
    if (finished.plan.work.trials >= LARGE_RUN_TRIALS) await withTable(store, finished);
  } catch {}
}

/** A full store can still be read, though the table is then built anew each time. */
export async function withTable(store: Store, finished: Finished): Promise<Result> {
  const table = (await findTable(store, finished.run.ref))?.table ?? (await build(store, finished)).table;
  return { ...finished, table };
}

/** Stores the table and journals where, since no view can be rebuilt from evidence that is erased. */
export async function keepTable(store: Store, ref: RunRef, actor: string): Promise<void> {
  const { tenant, runId } = ref;
  if (!(await findTable(store, ref))) await remakeTable(store, await openFinished(store, ref));
  const { format, digest } = must(await findTable(store, ref));
  if ((await AccessLedger.read(store, tenant)).keptScores.get(runId)?.digest !== digest)
    await store.access(tenant).append(actor, 'scores.kept', { runId, format, digest });
}

/** The stored table is replaced only once the new one is whole, so it survives if the gold is gone. */
export async function remakeTable(store: Store, finished: Finished): Promise<void> {
  const { unstored } = await build(store, finished);
  if (unstored) throw unstored;
}

/** Readers that come at once share one build. */
function build(store: Store, finished: Finished): Promise<Built> {
  const own = builds.get(store) ?? new Map<string, Promise<Built>>();
  const key = keyOf(finished.run.ref);
  const built = own.get(key) ?? buildAndStore(store, finished).finally(() => own.delete(key));
  builds.set(store, own.set(key, built));
  return built;
}

async function buildAndStore(store: Store, finished: Finished): Promise<Built> {
  await assertNotErased(store, finished);
  const { run, plan, report } = finished;
  const table = await buildScoreTable(store, run, plan, report);
  try {
    await storeTable(store, run.ref, table);
    return { table };
  } catch (error) {
    if (error instanceof EvalmeshError && error.code === 'STORE_FULL') return { table, unstored: error };
    throw error;
  }
}

/** The run, and those whose evidence it reuses. */
export function goldRunIds({ report }: Finished): string[] {
  return [...new Set([report.runId, ...evidenceRunIds(report)])];
}

export async function assertNotErased(store: Store, finished: Finished): Promise<void> {
  const { erasedRuns } = await AccessLedger.read(store, finished.run.ref.tenant);
  const runId = goldRunIds(finished).find((each) => erasedRuns.has(each));
  if (runId !== undefined) throw new EvalmeshError('GOLD_ERASED', `the gold of run ${runId} has been erased`);
}

async function storeTable(store: Store, { tenant, runId }: RunRef, table: ScoreTable): Promise<void> {
  const bytes = serialize(table);
  const packed = await promisify(gzip)(bytes, { level: 1 });
  const blobs = store.blobs(tenant);
  // A blob is never overwritten, so a damaged copy has to go first.
  if ((await pointers(store, tenant).get(runId))?.value.digest === digestBytes(packed))
    await blobs.delete(digestBytes(packed));
  const digest = await blobs.put(packed);
  await pointers(store, tenant).put(runId, { format: TABLE_FORMAT, digest });
  remember(`${tenant}/${digest}`, table, bytes);
}

async function findTable(store: Store, { tenant, runId }: RunRef) {
  const load = async (pointer?: Pointer) => {
    const table = await loadTable(store, tenant, pointer);
    return pointer && table && { ...pointer, table };
  };
  return (
    (await load((await pointers(store, tenant).get(runId))?.value)) ??
    load((await AccessLedger.read(store, tenant)).keptScores.get(runId))
  );
}

async function loadTable(store: Store, tenant: string, pointer?: Pointer): Promise<ScoreTable | undefined> {
  if (pointer?.format !== TABLE_FORMAT) return undefined;
  const key = `${tenant}/${pointer.digest}`;
  const known = tables.get(key);
  if (known) return known;
  try {
    const bytes = await promisify(gunzip)(await store.blobs(tenant).get(pointer.digest));
    return remember(key, deserialize(bytes), bytes);
  } catch (error) {
    if (error instanceof EvalmeshError && error.code === 'STORE_UNAVAILABLE') throw error;
    // Gone, damaged, or written by a later Node.
    return undefined;
  }
}

/** A table that is larger than the cache has the cache to itself. */
function remember(key: string, table: ScoreTable, { length }: Buffer): ScoreTable {
  tables.set(key, table, { size: Math.min(length, CACHE_BYTES) });
  return table;
}
