// Trouble that is no fault of a run. It makes the run wait or leaves it resumable, and never ends it.
import { EvalmeshError } from '../../../schemas/errors.js';
import type { Store } from '../../store/store.js';

/** What a run's status says that it waits for, by error code. */
export const AWAITED: Record<string, string> = {
  STORE_UNAVAILABLE: 'NATS, which does not answer',
  STORE_FULL: 'NATS, which has no room left',
  QUOTA_EXCEEDED: "room within its tenant's storage quota",
  STORE_REFUSED: 'NATS, which refuses a request',
  TMPDIR_UNUSABLE: "the orchestrator's temporary directory, which cannot be written",
};

/** A command must end some time, and nobody can repair the NATS that it runs without stopping it. */
const COMMAND_OUTAGE_MS = 180_000;

export function isOutage(error: unknown): error is EvalmeshError {
  return error instanceof EvalmeshError && error.code in AWAITED;
}

/** The store as a run's owner uses it. Giving up would lose results that are paid for and not yet written. */
export function patientStore(
  { store, shared }: { store: Store; shared?: boolean },
  signal?: AbortSignal,
): Store {
  return store.withPatience(
    shared ? { outageMs: Infinity, awaitsRepair: true, signal } : { outageMs: COMMAND_OUTAGE_MS },
  );
}
