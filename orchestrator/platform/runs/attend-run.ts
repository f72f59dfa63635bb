import { setTimeout as sleep } from 'node:timers/promises';
import { FencedError } from '../../store/errors.js';
import type { RunRef } from '../../store/subjects.js';
import { hasOwner } from './activity.js';
import { StoredRun } from './documents.js';
import type { Orchestrator } from './orchestrator.js';
import { patientStore } from './outage.js';
import { ownRun } from './own-run.js';
import type { Prepared } from './prepare.js';

const POLL_MS = 250;

/**
 * What a command does in place of a queue: it leaves a run to a live owner, and carries it on whenever there is
 * none. It ends with the run, or by throwing once `signal` has aborted.
 */
export async function attendRun(
  orchestrator: Orchestrator,
  ref: RunRef,
  given: Prepared,
  signal: AbortSignal,
): Promise<void> {
  const store = patientStore(orchestrator);
  let prepared: Prepared | undefined = given;
  try {
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const run = await StoredRun.open(store, ref);
      if (await hasOwner(store, run)) continue;
      signal.throwIfAborted();
      const { done } = ownRun(orchestrator, run, prepared);
      prepared = undefined;
      try {
        return await done;
      } catch (error) {
        if (!(error instanceof FencedError)) throw error;
      }
    }
  } finally {
    prepared?.close();
  }
}
