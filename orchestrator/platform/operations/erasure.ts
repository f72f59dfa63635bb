import type { Caller } from '../../../schemas/access-event.js';
import { EvalmeshError } from '../../../schemas/errors.js';
import { isStoreFailure } from '../../store/errors.js';
import { evidenceAddress } from '../../store/evidence.js';
import type { Store } from '../../store/store.js';
import { AccessLedger } from '../access/ledger.js';
import { keepTable } from '../results/result.js';
import type { StoredRun } from '../runs/documents.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { Holdings } from './holdings.js';

/** The ids of runs whose erasure has begun and not ended, for a server to complete after a crash. */
export const openErasures = (store: Store, tenant: string) => store.bucket<string>('erasures', tenant);

/** Erases one run, and names the runs that still hold some of the same gold. */
export async function eraseGold(store: Store, caller: Caller, runId: string, reasonCode?: string) {
  await store.run(caller.tenant, runId).receipt();
  const holdings = await Holdings.survey(store, caller.tenant);
  const reader = holdings.derivedFrom(runId).find(({ finished }) => !finished);
  if (reader) {
    const message = `run ${reader.ref.runId} is built on ${runId} and has not finished; let it finish, or cancel it`;
    throw new EvalmeshError('RUN_IN_USE', message);
  }
  await eraseRuns(store, caller, holdings, [runId], { reasonCode });

  const { erasedRuns } = await AccessLedger.read(store, caller.tenant);
  const own = new Set(holdings.byRunId.get(runId)?.gold);
  const sharing = [...holdings.byRunId.values()].filter(({ gold }) => gold.some((digest) => own.has(digest)));
  const keptAmong = (runs: StoredRun[]) =>
    runs
      .map(({ ref }) => ref.runId)
      .filter((id) => !erasedRuns.has(id))
      .sort();
  return {
    derivedRunIds: keptAmong(holdings.derivedFrom(runId)),
    sharingRunIds: keptAmong(sharing.map(({ run }) => run)),
  };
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
  for (const runId of runIds) {
    await open.put(runId, runId);
    if (erasedRuns.has(runId)) {
      await store.broker.shred(evidenceAddress({ tenant, runId }));
      continue;
    }
    // Scores are no gold, but they can be tabled only while the evidence is there.
    for (const ref of [{ tenant, runId }, ...holdings.derivedFrom(runId).map((run) => run.ref)])
      await keepTable(store, ref, actor).catch(unlessStoreFails);
    await store.run(tenant, runId).erase(actor, reasonCode);
  }

  const needed = holdings.neededWithout((await AccessLedger.read(store, tenant)).erasedRuns);
  for (const runId of runIds) {
    for (const digest of holdings.byRunId.get(runId)?.gold ?? [])
      if (!needed.has(digest) && !spared?.has(digest)) await store.blobs(tenant).delete(digest);
    await open.delete(runId);
  }
}

/** A run without a report, or with damaged evidence, has no table to lose. */
function unlessStoreFails(error: unknown): void {
  if (isStoreFailure(error)) throw error;
}
