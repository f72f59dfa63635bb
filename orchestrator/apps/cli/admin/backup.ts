import { refuse } from '../../../../schemas/errors.js';
import { backUp, restore } from '../../../platform/operations/backup.js';
import type { Store } from '../../../store/store.js';
import type { ServerFlags } from '../../server/config.js';
import { note } from '../terminal.js';
import { openServerStore } from './store.js';

export async function backUpTo(directory: string, flags: ServerFlags): Promise<void> {
  await withStore(flags, async (store) => {
    if (store.keys.trusted().length === 0)
      refuse([], 'nothing is stored there; check --data-dir, --nats or --config');
    await backUp(store, directory);
  });
  note(`Backed up to ${directory}. It holds gold and the signing keys, so keep it private.`);
}

export async function restoreFrom(directory: string, flags: ServerFlags): Promise<void> {
  const { time, runs, unfinished, damaged } = await withStore(flags, (store) => restore(store, directory));
  note(`Restored the backup of ${time}. Runs: ${runs}. Unfinished, and queued again: ${unfinished}.`);
  for (const { tenant, runId } of damaged)
    note(`Run ${runId} of the tenant ${tenant} is damaged; "evalmesh audit verify" says where.`);
  note('Repeat each key revocation and erasure that was made since then.');
}

async function withStore<T>(flags: ServerFlags, use: (store: Store) => Promise<T>): Promise<T> {
  const store = await openServerStore(flags);
  return use(store).finally(() => store.close());
}
