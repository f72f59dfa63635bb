// What a replica settles with NATS before it serves.
import { AckPolicy } from '@nats-io/jetstream';
import { refuse } from '../../../schemas/errors.js';
import type { Store } from '../../store/store.js';
import { AUDIT_STREAM } from '../../store/subjects.js';

/** A replica with keys of its own would take the others' journals for forgeries, and they would take its. */
export async function assertSharedKeys(store: Store): Promise<void> {
  const { keys } = store;
  const shared = store.bucket<string>('replicas', '');
  for (;;) {
    const newest = await shared.get('key');
    if (newest && !keys.find(newest.value)?.frameSecret) {
      refuse(
        [],
        `${keys.directory} lacks the key ${newest.value}, which the replicas on this NATS sign with; give each of them the same keys`,
      );
    }
    if (await shared.update('key', keys.signingKey().keyId, newest?.revision ?? 0)) return;
  }
}

/**
 * For readers who may not make a consumer themselves. One that exists keeps its position and its settings.
 */
export async function addAuditConsumers({ broker }: Store, names: readonly string[]): Promise<void> {
  const { consumers } = broker.manager;
  for (const name of names) {
    const config = { durable_name: name, ack_policy: AckPolicy.Explicit };
    await broker.retry(() =>
      consumers.info(AUDIT_STREAM, name).catch(() => consumers.add(AUDIT_STREAM, config)),
    );
  }
}
