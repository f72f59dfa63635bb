import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Caller } from '../../../schemas/access-event.js';
import type { RunRef } from '../../store/subjects.js';
import { cancellations, type Heartbeat, hasOwner, heartbeats, OWNER_SILENCE_MS } from './activity.js';
import { StoredRun } from './documents.js';
import { keyOf, type Orchestrator } from './orchestrator.js';
import { AWAITED, patientStore } from './outage.js';
import { ownRun } from './own-run.js';
import { type RunSummary, summarize } from './run-index.js';

const POLL_MS = 200;
/** A status that takes longer than this to read is held up by NATS. */
const SLOW_READ_MS = 2000;

/** Adds what only a run's owner knows: how far it is, and what it waits for. */
export async function withProgress(
  orchestrator: Orchestrator,
  tenant: string,
  summary: RunSummary,
): Promise<RunSummary> {
  if (summary.finishTime) return summary;
  const heartbeat = await heartbeatOf(orchestrator, { tenant, runId: summary.runId });
  return { ...summary, progress: heartbeat?.progress, waitingFor: awaitedBy(summary, heartbeat) };
}

function awaitedBy({ status }: RunSummary, heartbeat: Heartbeat | undefined): string | undefined {
  if (status !== 'queued' && !isSilent(heartbeat)) return heartbeat?.waitingFor;
  if (heartbeat?.commandEpoch)
    return 'its command, which has stopped, to be run again with the same --run-id';
  return status === 'queued'
    ? 'an orchestrator to take it'
    : 'an orchestrator to take it over, since its owner has stopped or cannot write to NATS';
}

export async function runStatus(orchestrator: Orchestrator, ref: RunRef): Promise<RunSummary> {
  const run = await StoredRun.open(orchestrator.store, ref);
  return withProgress(orchestrator, ref.tenant, summarize(run, await run.report()));
}

/** Yields the run whenever it has changed, and last of all when it has finished. */
export async function* watchRun(
  orchestrator: Orchestrator,
  ref: RunRef,
  signal: AbortSignal,
): AsyncGenerator<RunSummary> {
  const patient = { ...orchestrator, store: patientStore(orchestrator) };
  for (let shown: RunSummary | undefined; ; ) {
    const owned = orchestrator.active.get(keyOf(ref));
    const reading = runStatus(shown ? patient : orchestrator, ref);
    if (shown && !(await Promise.race([reading, sleep(SLOW_READ_MS, undefined, { ref: false })]))) {
      shown = { ...shown, waitingFor: AWAITED.STORE_UNAVAILABLE };
      yield shown;
    }
    const summary = await unlessAborted(reading, signal);
    if (!isDeepStrictEqual(summary, shown)) yield summary;
    shown = summary;
    if (summary.finishTime) return;
    const tick = sleep(POLL_MS, undefined, { signal, ref: !owned });
    // The signal's own reason tells the caller whether to watch again elsewhere.
    await (owned ? Promise.race([tick, owned.done.catch(() => tick)]) : tick).catch(() =>
      signal.throwIfAborted(),
    );
  }
}

/** A replica that stops must be able to end its watches while NATS is away. */
function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason));
    promise.then(resolve, reject).finally(() => listener[Symbol.dispose]());
  });
}

/**
 * The run's owner sees the request within a second, on whichever replica it is.
 * A run without one is ended here.
 */
export async function cancelRun(
  orchestrator: Orchestrator,
  { tenant, actor }: Caller,
  runId: string,
): Promise<RunSummary> {
  const ref = { tenant, runId };
  const { store, active } = orchestrator;
  if (!(await StoredRun.open(store, ref)).finished) {
    // Of several requests, the first stands.
    const requests = cancellations(store, tenant);
    await requests.update(runId, { actor }, 0);
    const first = await requests.get(runId);
    // A run that has finished meanwhile may have been tidied before the request was stored.
    const run = await StoredRun.open(store, ref);
    if (active.has(keyOf(ref)) || !(await hasOwner(store, run))) {
      const activity = ownRun(orchestrator, run);
      activity.cancel(first?.value.actor ?? actor);
      // If another owner got there first, it finds the request too.
      await activity.done.catch(() => {});
    }
  }
  return runStatus(orchestrator, ref);
}

export async function heartbeatOf(
  { active, store }: Orchestrator,
  ref: RunRef,
): Promise<Heartbeat | undefined> {
  return active.get(keyOf(ref))?.heartbeat() ?? (await heartbeats(store, ref.tenant).get(ref.runId))?.value;
}

function isSilent(heartbeat: Heartbeat | undefined): boolean {
  return heartbeat !== undefined && Date.now() - heartbeat.timeMs > OWNER_SILENCE_MS;
}
