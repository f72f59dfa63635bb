// What a saved access journal holds and a restored store lacks.
import type { AccessEvent } from '../../../schemas/access-event.js';
import { refuse } from '../../../schemas/errors.js';
import { Chain } from '../../store/chain.js';
import { IntegrityError } from '../../store/errors.js';
import { assertFollows, type OpenedFrame, openFrame } from '../../store/frame.js';
import type { Store } from '../../store/store.js';
import { readSavedFrames } from '../access/saved-journal.js';

/** The actor of every entry that a replay makes. */
export const REPLAY_ACTOR = 'replay';

export interface LostChanges {
  /** Oldest first. Of the changes to one setting, only the last, unless the store has a later one. */
  events: AccessEvent[];
  /** The time of the file's last entry. */
  savedUntil: string;
}

/** The whole file is authenticated before this returns, so a bad one changes nothing. */
export async function findLostChanges(store: Store, tenant: string, file: string): Promise<LostChanges> {
  const stored = new Chain<AccessEvent>(store.broker, store.keys, { tenant }).read();
  try {
    let own = (await stored.next()).value;
    let hasForked = false;
    let savedUntil: string | undefined;
    const lost = new Map<string | number, AccessEvent>();
    for await (const { index, digest, events } of openSavedFrames(store, tenant, file)) {
      hasForked ||= digest !== own?.digest;
      if (!hasForked) own = (await stored.next()).value;
      // Only a tenant that had no journal at the backup can differ from the first frame on.
      else if (index === 0 && own?.events[0]?.eventKind !== 'store.restored')
        refuse(
          [],
          `${file} is the journal of another store; name one that was saved from this backup's store`,
        );
      for (const event of events) {
        savedUntil = event.time;
        if (hasForked && event.eventKind !== 'gold.read') lost.set(settingOf(event) ?? event.sequence, event);
      }
    }
    if (!savedUntil) refuse([], `${file} holds no entry; name a file that "evalmesh audit save" wrote`);

    for (let isFirst = true; own; own = (await stored.next()).value, isFirst = false) {
      for (const event of own.events as AccessEvent[]) {
        if (event.eventKind === 'store.restored' && !hasForked && !isFirst)
          refuse(
            [],
            `${file} ends at ${savedUntil}, before the backup; name a later copy, or give --no-replay`,
          );
        dropOverruled(lost, event, savedUntil);
      }
    }
    return { events: [...lost.values()].sort((a, b) => a.sequence - b.sequence), savedUntil };
  } finally {
    await stored.return(undefined);
  }
}

/** Names what an entry sets, where a later entry can set it otherwise. */
function settingOf({ eventKind, data }: AccessEvent): string | undefined {
  if (eventKind === 'retention.set' || eventKind === 'quota.set') return eventKind;
  if (eventKind === 'service.registered' || eventKind === 'service.endpoint-removed')
    return JSON.stringify([data.registryId, data.version, data.endpointDigest]);
  return undefined;
}

/** A setting stays if somebody has made it since, or if a later copy of the journal has been replayed. */
function dropOverruled(lost: Map<string | number, AccessEvent>, own: AccessEvent, savedUntil: string): void {
  if (own.eventKind === 'store.reopened' && (own.data.savedUntil ?? '') > savedUntil) {
    for (const key of lost.keys()) if (typeof key === 'string') lost.delete(key);
  }
  const setting = settingOf(own);
  if (setting && own.actor !== REPLAY_ACTOR && own.time > (lost.get(setting)?.time ?? ''))
    lost.delete(setting);
}

async function* openSavedFrames({ keys }: Store, tenant: string, file: string) {
  let before: OpenedFrame<AccessEvent> | undefined;
  try {
    for await (const { bytes, claims, place } of readSavedFrames(file)) {
      const frame = openFrame<AccessEvent>({ tenant: claims.tenant }, bytes, { findKey: keys.find }, place);
      if (claims.tenant !== tenant)
        refuse([], `${place}: it is of the tenant ${claims.tenant}, and not of ${tenant}; check --tenant`);
      assertFollows(before, frame, place);
      yield frame;
      before = frame;
    }
  } catch (error) {
    if (!(error instanceof IntegrityError)) throw error;
    const advice = error.isKeyUnknown
      ? `if the key was rotated after the backup, copy its file to ${keys.directory}`
      : 'use another copy of the file';
    refuse([], `${error.message}; ${advice}`);
  }
}
