import { closeOnSignal } from '../../../../proto/wire/shutdown.js';
import { EvalmeshError } from '../../../../schemas/errors.js';
import { createFirstKey } from '../../../platform/access/keys.js';
import { AccessLedger, listTenants } from '../../../platform/access/ledger.js';
import type { Store } from '../../../store/store.js';
import { readServerConfig, type ServerFlags } from '../../server/config.js';
import { startReplica } from '../../server/replica.js';
import { tuneHeap } from '../heap.js';
import { note } from '../terminal.js';

export async function serve(flags: ServerFlags): Promise<void> {
  const options = await readServerConfig(flags);
  const replica = await startReplica({ ...options, store: { ...options.store, onNotice: note } });
  tuneHeap();
  let isStopping = false;
  const ignoreSignals = closeOnSignal((drainMs) => {
    isStopping = true;
    return replica.close(drainMs);
  });
  const apiKey = flags.firstKey !== false && (await createFirstKey(replica.orchestrator.store));
  if (apiKey)
    console.log(`API key: ${apiKey}\nIt has every role in the tenant "default", and is not shown again.`);
  console.log(`evalmesh is serving at ${replica.url}`);
  void noteClosedTenants(replica.orchestrator.store);

  // A data directory's nats-server does not come back, so a supervisor should start all of this again.
  await replica.orchestrator.store.broker.connection.closed();
  if (isStopping) return;
  await replica.close(0);
  ignoreSignals();
  throw new EvalmeshError('STORE_UNAVAILABLE', 'the connection to NATS has closed; start the server again');
}

/** A caller is not told why its key is refused. A journal that cannot be read is logged by its first call. */
async function noteClosedTenants(store: Store): Promise<void> {
  for (const tenant of await listTenants(store).catch(() => [])) {
    if ((await AccessLedger.read(store, tenant).catch(() => undefined))?.isClosed)
      note(`The tenant ${tenant} is closed since a restore, and admits no key until "evalmesh reopen".`);
  }
}
