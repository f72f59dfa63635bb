import { setTimeout as sleep } from 'node:timers/promises';
import type { Caller } from '../../../schemas/access-event.js';
import type { RunRef } from '../../store/subjects.js';
import { cancellations, type Heartbeat, heartbeats, isOwnerAlive, OWNER_SILENCE_MS } from './activity.js';
import { StoredRun } from './documents.js';
import { keyOf, type Orchestrator } from './orchestrator.js';
import { ownRun } from './own-run.js';
import { type RunSummary, summarize } from './run-index.js';

const POLL_MS = 200;

/** Adds what only a run's owner knows: how far it is, and what it waits for. */
export async function withProgress(
  orchestrator: Orchestrator,
  tenant: string,
  summary: RunSummary,
): Promise<RunSummary> {
  if (summary.finishTime) return summary;
  const heartbeat = await heartbeatOf(orchestrator, { tenant, runId: summary.runId });
  const waitingFor =
    summary.status === 'queued'
      ? 'an orchestrator to take it'
      : isSilent(heartbeat)
        ? 'an orchestrator to take it over, since its owner has stopped'
        : heartbeat?.waitingFor;
  return { ...summary, progress: heartbeat?.progress, waitingFor };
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
  for (let shown = ''; ; ) {
    const owned = orchestrator.active.get(keyOf(ref));
    const summary = await runStatus(orchestrator, ref);
    if (JSON.stringify(summary) !== shown) yield summary;
    shown = JSON.stringify(summary);
    if (summary.finishTime) return;
    const tick = sleep(POLL_MS, undefined, { signal, ref: !owned });
    // The signal's own reason tells the caller whether to watch again elsewhere.
    await (owned ? Promise.race([tick, owned.done.catch(() => tick)]) : tick).catch(() =>
      signal.throwIfAborted(),
    );
  }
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
    await cancellations(store, tenant).put(runId, { actor });
    // A run that has finished meanwhile may have been tidied before the request was stored.
    const run = await StoredRun.open(store, ref);
    if (active.has(keyOf(ref)) || run.finished || run.unclaimed || !(await isOwnerAlive(store, run))) {
      const activity = ownRun(orchestrator, ref);
      activity.abort.abort();
      // If another owner got there first, it finds the request too.
      await activity.done.catch(() => {});
    }
  }
  return runStatus(orchestrator, ref);
}

async function heartbeatOf({ active, store }: Orchestrator, ref: RunRef): Promise<Heartbeat | undefined> {
  return active.get(keyOf(ref))?.heartbeat() ?? (await heartbeats(store, ref.tenant).get(ref.runId))?.value;
}

function isSilent(heartbeat: Heartbeat | undefined): boolean {
  return heartbeat !== undefined && Date.now() - heartbeat.timeMs > OWNER_SILENCE_MS;
}
