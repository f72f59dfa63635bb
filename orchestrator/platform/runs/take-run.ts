// What a worker does with one delivery. The queue only says "look at this run": the journal says who owns it.

import { setTimeout as sleep } from 'node:timers/promises';
import type { EventData } from '../../../schemas/event.js';
import type { Slots } from '../../core/calls/slots.js';
import { FencedError, IntegrityError, isDamage } from '../../store/errors.js';
import type { RunRef } from '../../store/subjects.js';
import { forgetRun, isOwnerAlive, takeovers } from './activity.js';
import { StoredRun } from './documents.js';
import { keyOf, type Orchestrator } from './orchestrator.js';
import { isOutage, patientStore } from './outage.js';
import { endRun, ownRun } from './own-run.js';
import type { QueueEntry, RunQueue } from './queue.js';

const RETRY_MS = 1000;
/** An entry is made just before its run, so one without a run is kept for about a minute. */
const MAX_DELIVERIES_WITHOUT_RUN = 64;
/** A run has lost one owner before its first takeover, so the fifth crash in a row ends it. */
const MAX_FRUITLESS_TAKEOVERS = 4;
/** A new signing key gets about five minutes to reach every replica. */
const MAX_DELIVERIES_WITHOUT_KEY = 300;

export interface WorkerListeners {
  onFinish(run: RunRef, outcome: EventData<'run.finished'>): void;
  /** Hears of trouble that the worker will get over by trying again. */
  onError(error: unknown, run?: RunRef): void;
}

/** What the runs of one worker share. */
export interface WorkerState extends WorkerListeners {
  orchestrator: Orchestrator;
  queue: RunQueue;
  /** Runs that have been in two crashes in a row go one at a time, so that the next crash has one suspect. */
  probation: Slots;
  isStopping: boolean;
}

/** It never rejects: an entry that is not removed comes round again. */
export async function takeRun(state: WorkerState, entry: QueueEntry): Promise<void> {
  const { orchestrator, queue } = state;
  const { store, active } = orchestrator;
  const { ref } = entry;
  try {
    const run = await StoredRun.find(store, ref);
    if (!run) return await awaitSubmission(state, entry);
    if (run.finished || run.unclaimed || active.has(keyOf(ref))) await carryOn(state, run);
    else if (await isOwnerAlive(store, run)) return;
    else await takeOver(state, run);

    const { finished } = await StoredRun.open(store, ref);
    if (finished) {
      entry.remove();
      state.onFinish(ref, finished.data);
    } else {
      entry.giveBack();
      queue.wake(ref.tenant);
    }
  } catch (error) {
    state.onError(error, ref);
    const mayMend = lacksKey(error) && entry.deliveries < MAX_DELIVERIES_WITHOUT_KEY;
    if (isDamage(error) && !mayMend) return giveUp(state, entry, error.code);
    // The run's new owner holds the entry now.
    if (!(error instanceof FencedError)) entry.giveBack(RETRY_MS);
  }
}

/** No owner could read this run, or write its end. */
async function giveUp(
  { orchestrator, onError }: WorkerState,
  entry: QueueEntry,
  errorCode: string,
): Promise<void> {
  try {
    await orchestrator.index.markDamaged(entry.ref, errorCode);
    await forgetRun(orchestrator.store, entry.ref);
    entry.remove();
  } catch (error) {
    onError(error, entry.ref);
  }
}

async function awaitSubmission({ orchestrator, queue }: WorkerState, entry: QueueEntry): Promise<void> {
  const { deliveries } = entry;
  if (deliveries < MAX_DELIVERIES_WITHOUT_RUN) return entry.giveBack(Math.min(RETRY_MS, 5 * 2 ** deliveries));
  entry.remove();
  // If the run came at this very moment, its submitter saw the old entry and made none.
  await sleep(RETRY_MS);
  if (await StoredRun.find(orchestrator.store, entry.ref)) await queue.add(entry.ref);
}

/** A process cannot report its own death, so a takeover counts as a crash until it proves otherwise. */
async function takeOver(state: WorkerState, run: StoredRun): Promise<void> {
  const { orchestrator, probation } = state;
  const { ref } = run;
  // A count that an outage left standing would pass for a crash.
  const counts = takeovers(patientStore(orchestrator), ref.tenant);
  const fruitless = (await counts.get(ref.runId))?.value ?? 0;
  if (fruitless >= MAX_FRUITLESS_TAKEOVERS)
    return endRun(orchestrator, run, { runStatus: 'failed', errorCode: 'worker-crashed' });

  let isOnProbation = fruitless > 0;
  const endProbation = () => {
    if (isOnProbation) probation.release();
    isOnProbation = false;
  };
  if (isOnProbation) await probation.acquire();
  let isCrash = false;
  try {
    // This one does not wait for room: by then the owner, who could not write either, may be heard again.
    await takeovers(orchestrator.store, ref.tenant).put(ref.runId, fruitless + 1);
    await carryOn(state, run, () => {
      endProbation();
      counts.delete(ref.runId).catch((error) => state.onError(error, ref));
    });
  } catch (error) {
    isCrash = !(error instanceof FencedError || isOutage(error) || lacksKey(error));
    throw error;
  } finally {
    endProbation();
    const counted = isCrash ? undefined : await counts.get(ref.runId);
    if (counted) await counts.update(ref.runId, Math.max(0, counted.value - 1), counted.revision);
  }
}

/** Owns the run until it ends or is handed over. */
async function carryOn(state: WorkerState, run: StoredRun, onSurvival?: () => void): Promise<void> {
  if (state.isStopping) return;
  const activity = ownRun(state.orchestrator, run);
  activity.onSurvival = onSurvival;
  await activity.done;
}

const lacksKey = (error: unknown) => error instanceof IntegrityError && error.isKeyUnknown;
