import { refuse } from '../../../../schemas/errors.js';
import { openStore, type Store } from '../../../store/store.js';
import { AUDIT_STREAM } from '../../../store/subjects.js';
import { readServerConfig, type ServerFlags } from '../../server/config.js';
import { note } from '../terminal.js';

/** The store that `evalmesh serve` would open with these flags. */
export async function openServerStore(flags: ServerFlags): Promise<Store> {
  const store = await openStore({ ...(await readServerConfig(flags)).store, onNotice: note });
  const { keys, broker } = store;
  // A mistyped directory would get a new key, and what that key wrote no server could ever read.
  if (
    keys.trusted().length === 0 &&
    (await broker.last({ stream: AUDIT_STREAM, subject: 'evalmesh.audit.>' }))
  ) {
    await store.close();
    refuse([], `${keys.directory} holds none of this store's signing keys; check --keys-dir`);
  }
  return store;
}
