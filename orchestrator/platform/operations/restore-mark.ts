// Until a restore has ended, the journals admit every key that they did at the backup. So a replica and a
// restore each leave a mark before looking for the other's, and never go on together.
import { refuse } from '../../../schemas/errors.js';
import { isStreamMissing } from '../../store/nats-error.js';
import type { Store } from '../../store/store.js';

const RESTORING = 'EVALMESH_RESTORING';

export function markRestoring({ broker }: Store): Promise<void> {
  return broker.ensureStreams({ name: RESTORING, subjects: ['evalmesh.restoring'] });
}

export async function unmarkRestoring({ broker }: Store): Promise<void> {
  await broker.retry(() => broker.manager.streams.delete(RESTORING));
}

export async function assertNotRestoring({ broker }: Store): Promise<void> {
  const mark = await broker.retry(() =>
    broker.manager.streams.info(RESTORING).catch((error) => {
      if (!isStreamMissing(error)) throw error;
    }),
  );
  if (mark)
    refuse(
      [],
      'a restore into this store has not ended; wait for it, or if it was cut off, restore into another empty store',
    );
}

/** The store is no longer empty after this, so a restore refuses it. */
export async function markServed(store: Store): Promise<void> {
  // Also beforehand, so that a refused replica creates no bucket in a restore's way.
  await assertNotRestoring(store);
  await store.bucket<boolean>('replicas', '').update('served', true, 0);
  await assertNotRestoring(store);
}
