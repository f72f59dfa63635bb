import { statSync } from 'node:fs';
import { refuse } from '../../../../schemas/errors.js';
import { backUp, restore } from '../../../platform/operations/backup.js';
import { reopen } from '../../../platform/operations/reopen.js';
import type { Store } from '../../../store/store.js';
import type { ServerFlags } from '../../server/config.js';
import { note, printable } from '../terminal.js';
import { type AdminOptions, asOperator } from './client.js';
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
  const { time, tenants, runs, unfinished, damaged } = await withStore(flags, (store) =>
    restore(store, directory),
  );
  note(`Restored the backup of ${time}. Runs: ${runs}. Unfinished: ${unfinished}.`);
  for (const { tenant, runId } of damaged)
    note(`Run ${runId} of the tenant ${tenant} is damaged; "evalmesh audit verify" says where.`);
  note(`These tenants are closed, so no API key works and no run goes on: ${tenants.join(', ') || 'none'}.`);
  note('For each, with the same store and its --tenant:');
  note('  evalmesh reopen --replay FILE   # from "evalmesh audit save"; without one, --no-replay');
  note('  evalmesh keys confirm --all     # or the ids of the keys that you still trust');
}

export async function reopenTenant(options: AdminOptions & { replay?: string | false }): Promise<void> {
  const { replay } = options;
  if (replay === undefined)
    refuse(
      [],
      'give --replay FILE, with the journal that "evalmesh audit save" wrote, or --no-replay if there is none',
    );
  if (replay !== false && !statSync(replay, { throwIfNoEntry: false })?.isFile())
    refuse(['--replay'], `${replay} is not a file; check the path`);
  await asOperator(options, async ({ orchestrator }, operator) => {
    for await (const done of reopen(orchestrator, operator, replay || undefined))
      console.log(printable(done));
    if (!replay)
      note('Nothing was replayed. Repeat each erasure and revocation that was made after the backup.');
    note(
      `The tenant ${operator.tenant} is open. An earlier API key works once "evalmesh keys confirm" has named it.`,
    );
  });
}

async function withStore<T>(flags: ServerFlags, use: (store: Store) => Promise<T>): Promise<T> {
  const store = await openServerStore(flags);
  return use(store).finally(() => store.close());
}
