import type { Caller } from '../../../schemas/access-event.js';
import { refuse } from '../../../schemas/errors.js';
import { undefinedIfDamaged } from '../../store/errors.js';
import { AccessLedger } from '../access/ledger.js';
import { StoredRun } from '../runs/documents.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { RunQueue } from '../runs/queue.js';
import { findLostChanges } from './lost-changes.js';
import { replay } from './replay.js';
import { assertNotRestoring } from './restore-mark.js';

/**
 * Replays a saved access journal, if there is one, and only then lets the restored tenant's runs and
 * retention go on. Says what it does, a sentence at a time.
 */
export async function* reopen(
  orchestrator: Orchestrator,
  { tenant, actor }: Caller,
  journalFile?: string,
): AsyncGenerator<string> {
  const { store } = orchestrator;
  await assertNotRestoring(store);
  const { restoreTime, isClosed } = await AccessLedger.read(store, tenant);
  if (!restoreTime)
    refuse([], `no backup of the tenant ${tenant} was restored here; check --tenant and the store`);
  const lost = journalFile === undefined ? undefined : await findLostChanges(store, tenant, journalFile);
  if (lost) {
    yield* replay(orchestrator, tenant, lost.events);
    yield `The saved journal ends at ${lost.savedUntil}. Repeat each revocation and erasure that was made later.`;
  }
  if (isClosed) {
    const queue = await RunQueue.open(store.broker);
    for (const ref of await store.listRuns(tenant)) {
      const run = await StoredRun.open(store, ref).catch(undefinedIfDamaged);
      if (!run || run.finished) continue;
      await queue.add(ref);
      yield `Queued the unfinished run ${ref.runId}.`;
    }
  }
  await store.access(tenant).append(actor, 'store.reopened', { savedUntil: lost?.savedUntil });
}
