import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from '../../../schemas/access-event.js';
import { IntegrityError } from '../../store/errors.js';
import type { Store } from '../../store/store.js';
import { AccessLedger, listTenants } from '../access/ledger.js';
import { noteUpload, type Upload, uploads } from '../access/uploads.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { eraseRuns, listInterrupted } from './erasure.js';
import { Holdings } from './holdings.js';
import type { Monitor } from './monitor.js';

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const ACTOR = 'retention';

/**
 * Sweeps every tenant within ten minutes and then hourly, at a time of its own so that replicas seldom meet.
 */
export async function keepSweeping(orchestrator: Orchestrator, { onError }: Monitor, signal: AbortSignal) {
  for (let waitMs = (Math.random() * HOUR_MS) / 6; ; waitMs = HOUR_MS) {
    await sleep(waitMs, undefined, { signal, ref: false }).catch(() => {});
    if (signal.aborted) return;
    for (const tenant of (await listTenants(orchestrator.store).catch(onError)) ?? [])
      await sweep(orchestrator, tenant).catch((error) => signal.aborted || onError(error, { tenant }));
  }
}

/**
 * Completes interrupted erasures, and erases what has outlived the retention.
 * With nothing due, it opens no run.
 */
export async function sweep(
  { store, index }: Orchestrator,
  tenant: string,
  nowMs = Date.now(),
): Promise<void> {
  const { goldDays, erasedRuns, isClosed } = await AccessLedger.read(store, tenant);
  // A restored retention may be shorter than the one that was lost.
  if (isClosed) return;
  await index.adopt(tenant);
  const interrupted = await listInterrupted(store, tenant);
  const cutoffMs = nowMs - (goldDays ?? Infinity) * DAY_MS;
  const isOld = (time?: string) => time !== undefined && Date.parse(time) < cutoffMs;
  const [runs, uploaded] = goldDays
    ? await Promise.all([index.all(tenant), uploads(store, tenant).list()])
    : [[], []];
  const isRunDue = runs.some(
    ({ summary: { runId, finishTime } }) => isOld(finishTime) && !erasedRuns.has(runId),
  );
  const stale = uploaded.map(({ value }) => value).filter(({ timeMs }) => timeMs < cutoffMs);
  if (!isRunDue && interrupted.length + stale.length === 0) return;

  const holdings = await Holdings.survey(store, tenant);
  const expired = [...holdings.byRunId]
    .filter(([runId, { finishTime }]) => isOld(finishTime) && !erasedRuns.has(runId))
    .map(([runId]) => runId)
    .filter((runId) => holdings.derivedFrom(runId).every(({ finished }) => finished))
    .flatMap((runId) => [runId, ...holdings.holdersOfCalls(runId).map(({ ref }) => ref.runId)]);
  const caller = { tenant, actor: ACTOR };
  await eraseRuns(store, caller, holdings, interrupted);
  // What has been uploaded again is about to be used, or else goes in its own time.
  const recent = (await uploads(store, tenant).list()).filter(({ value }) => value.uploadedMs >= cutoffMs);
  const spared = new Set(recent.map(({ value }) => value.digest));
  await eraseRuns(store, caller, holdings, expired, { reasonCode: 'retention', spared });

  await eraseUnused(store, caller, holdings, stale, cutoffMs);
}

/** Erases every upload that no run uses, and returns how many there were. */
export async function eraseUploads(store: Store, caller: Caller): Promise<number> {
  const uploaded = (await uploads(store, caller.tenant).list()).map(({ value }) => value);
  const cutoffMs = uploaded.reduce((latest, { timeMs }) => Math.max(latest, timeMs), 0) + 1;
  return eraseUnused(store, caller, await Holdings.survey(store, caller.tenant), uploaded, cutoffMs);
}

/** Spares what a run needs, and what has been uploaded again since `cutoffMs`. */
async function eraseUnused(
  store: Store,
  caller: Caller,
  holdings: Holdings,
  stale: Upload[],
  cutoffMs: number,
): Promise<number> {
  const { tenant } = caller;
  const erased = (await AccessLedger.read(store, tenant)).erasedRuns;
  const [unreadable] = holdings.unreadableWithout(erased);
  if (unreadable)
    throw new IntegrityError(
      `run ${unreadable}`,
      'it is too damaged to say what it needs, so no dataset or upload is erased; mend or erase it',
    );
  const needed = holdings.neededWithout(erased);
  for (const { value } of await uploads(store, tenant).list())
    if (value.timeMs >= cutoffMs) needed.add(value.digest);
  let count = 0;
  for (const upload of stale) {
    if (needed.has(upload.digest)) await noteUpload(store, tenant, upload);
    else {
      if (await eraseUpload(store, caller, upload.digest)) count++;
      await uploads(store, tenant).delete([upload.digest, upload.actor]);
    }
  }
  return count;
}

/** What was uploaded for a plan, or for a contract that was refused, belongs to no run. False if it is gone. */
export async function eraseUpload(store: Store, { tenant, actor }: Caller, digest: string): Promise<boolean> {
  const blobs = store.blobs(tenant);
  if (!(await blobs.has(digest))) return false;
  await store.access(tenant).append(actor, 'upload.erased', { blobDigest: digest });
  await blobs.delete(digest);
  return true;
}
