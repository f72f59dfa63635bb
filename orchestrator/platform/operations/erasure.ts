import type { Caller } from '../../../schemas/access-event.js';
import { EvalmeshError } from '../../../schemas/errors.js';
import { isStoreFailure } from '../../store/errors.js';
import { evidenceAddress } from '../../store/evidence.js';
import type { Store } from '../../store/store.js';
import { AccessLedger } from '../access/ledger.js';
import { eraseBatches } from '../labels/batches.js';
import { claimsOf } from '../labels/claims.js';
import { keepTable } from '../results/result.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { deleteBlob } from '../runs/spool.js';
import { Holdings } from './holdings.js';

/** The ids of runs whose erasure has begun and not ended, for a server to complete after a crash. */
const openErasures = (store: Store, tenant: string) => store.bucket<string>('erasures', tenant);

export async function listInterrupted(store: Store, tenant: string): Promise<string[]> {
  const { erasedRuns } = await AccessLedger.read(store, tenant);
  return (await openErasures(store, tenant).list())
    .map(({ value }) => value)
    .filter((id) => erasedRuns.has(id));
}

/** Erases a run and every run that reused its calls, and names those that still hold some of the same gold. */
export async function eraseGold(store: Store, caller: Caller, runId: string, reasonCode?: string) {
  const holdings = await Holdings.survey(store, caller.tenant);
  const isUnreadable = holdings.unreadable.includes(runId);
  if (!isUnreadable) await store.run(caller.tenant, runId).receipt();
  const derived = holdings.derivedFrom(runId);
  const reader = derived.find(({ finished }) => !finished);
  if (reader) {
    const message = `run ${reader.ref.runId} is built on ${runId} and has not finished; let it finish, or cancel it`;
    throw new EvalmeshError('RUN_IN_USE', message);
  }
  const derivedRunIds = derived.map(({ ref }) => ref.runId).sort();
  await eraseRuns(store, caller, holdings, [runId, ...derivedRunIds], { reasonCode });
  if (isUnreadable) await eraseRuns(store, caller, holdings, await listInterrupted(store, caller.tenant));

  const { erasedRuns } = await AccessLedger.read(store, caller.tenant);
  const { gold = [], sourceIds = [], originIds = [] } = holdings.byRunId.get(runId) ?? {};
  const own = new Set(gold);
  const sharing = [...holdings.byRunId].flatMap(([id, holding]) =>
    holding.gold.some((digest) => own.has(digest)) ? id : [],
  );
  const sharingRunIds = [...new Set([...sharing, ...sourceIds, ...originIds, ...holdings.unreadable])]
    .filter((id) => !erasedRuns.has(id))
    .sort();
  return { derivedRunIds, sharingRunIds };
}

/** Repeating an erased run's submission uploads its gold again. A server's next sweep takes it away. */
export async function eraseAgain({ store, shared }: Orchestrator, caller: Caller, runId: string) {
  if (shared) await openErasures(store, caller.tenant).put(runId, runId);
  else await eraseRuns(store, caller, await Holdings.survey(store, caller.tenant), [runId]);
}

/** Erases the evidence of finished runs, and then the blobs that no other run needs. It is safe to repeat. */
export async function eraseRuns(
  store: Store,
  { tenant, actor }: Caller,
  holdings: Holdings,
  runIds: readonly string[],
  { reasonCode, spared }: { reasonCode?: string; spared?: ReadonlySet<string> } = {},
): Promise<void> {
  const { erasedRuns } = await AccessLedger.read(store, tenant);
  const open = openErasures(store, tenant);
  const rescue = store.forRescue();
  // Scores are no gold, but a table that no receipt names can be built only while the evidence is there.
  const readers = runIds.flatMap((runId) => [
    runId,
    ...holdings.derivedFrom(runId).map(({ ref }) => ref.runId),
  ]);
  for (const runId of new Set(readers))
    if (!erasedRuns.has(runId)) await keepTable(rescue, { tenant, runId }, actor).catch(unlessStoreFails);
  // Copies go first, so that a run is never on record as erased while one is left.
  const startOf = (runId: string) => holdings.byRunId.get(runId)?.createTime ?? '';
  for (const runId of [...new Set(runIds)].sort((a, b) => (startOf(a) < startOf(b) ? 1 : -1))) {
    await open.put(runId, runId);
    if (erasedRuns.has(runId)) await store.broker.shred(evidenceAddress({ tenant, runId }), tenant);
    else if (holdings.unreadable.includes(runId))
      await eraseUnreadable(store, { tenant, actor }, runId, reasonCode);
    else await store.run(tenant, runId).erase(actor, reasonCode);
    await eraseBatches(store, { tenant, runId });
    await claimsOf(store, tenant).deleteAll([runId]);
  }

  const erased = (await AccessLedger.read(store, tenant)).erasedRuns;
  // These erasures stay open until the damaged runs are erased or mended.
  if (holdings.unreadableWithout(erased).length > 0) return;
  const needed = holdings.neededWithout(erased);
  for (const runId of runIds) {
    for (const digest of holdings.goldOf(runId))
      if (!needed.has(digest) && !spared?.has(digest)) await deleteBlob(store.blobs(tenant), digest);
    await open.delete(runId);
  }
}

/** Its receipt cannot be asked for, and nobody can carry it on. */
async function eraseUnreadable(store: Store, { tenant, actor }: Caller, runId: string, reasonCode?: string) {
  await store.access(tenant).append(actor, 'gold.erased', { runId, reasonCode });
  await store.broker.shred(evidenceAddress({ tenant, runId }), tenant);
}

/** A run without a report, or with damaged evidence, has no table to lose. */
function unlessStoreFails(error: unknown): void {
  if (isStoreFailure(error)) throw error;
}
