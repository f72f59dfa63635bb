// A command answers on a subject for as long as it owns a run. NATS drops the subscription with the connection,
// however the command ends, so the next one need not listen for silence. A replica may only be cut off for a
// moment, or be paused for good, so it is judged by its heartbeat.
import { setTimeout as sleep } from 'node:timers/promises';
import { errors, type Subscription } from '@nats-io/transport-node';
import { digestJson } from '../../../schemas/json.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';

const ANSWER_MS = 500;
/** Longer than a command takes to connect again after NATS has stalled. */
const RECONNECT_MS = 300;

const subjectOf = ({ tenant, runId }: RunRef, epoch: number) =>
  `evalmesh.owner.${digestJson([tenant, runId, epoch]).slice(-32)}`;

export function showPresence({ broker }: Store, ref: RunRef, epoch: number): Subscription {
  return broker.connection.subscribe(subjectOf(ref, epoch), {
    callback: (error, message) => void (error || message.respond()),
  });
}

/** A command that is connected counts as present, even if it is too busy to answer. */
export async function isPresent({ broker }: Store, ref: RunRef, epoch: number): Promise<boolean> {
  const ask = () =>
    broker.connection.request(subjectOf(ref, epoch), undefined, { timeout: ANSWER_MS }).then(
      () => true,
      (error) => !(error instanceof errors.RequestError && error.isNoResponders()),
    );
  return (await ask()) || sleep(RECONNECT_MS).then(ask);
}
