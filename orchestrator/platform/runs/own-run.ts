import { EvalmeshError, InputError } from '../../../schemas/errors.js';
import type { EventData, RunEvent } from '../../../schemas/event.js';
import { digestJson } from '../../../schemas/json.js';
import { serviceKey } from '../../../schemas/service.js';
import type { Submission } from '../../../schemas/submission.js';
import { must } from '../../core/plan/checks.js';
import { runtimesOf } from '../../core/plan/runtimes.js';
import type { History } from '../../core/ports.js';
import type { ServiceWait } from '../../core/run/confirm.js';
import { runPlan } from '../../core/run/run.js';
import { FencedError, IntegrityError } from '../../store/errors.js';
import type { RunWriter } from '../../store/run-writer.js';
import type { RunRef } from '../../store/subjects.js';
import { readBatches } from '../labels/batches.js';
import { systemRuntime } from '../runtime/runtime.js';
import { traceRun } from '../tracing/trace-run.js';
import { Activity, forgetRun } from './activity.js';
import { StoredRun, storeDocument, storeTable } from './documents.js';
import { keyOf, type Orchestrator } from './orchestrator.js';
import { AWAITED, isOutage, patientStore } from './outage.js';
import { type Prepared, reopenRun } from './prepare.js';
import { awaitRoom, watchRoom } from './room.js';

const FATAL_CODES = ['GOLD_ERASED', 'BLOB_NOT_FOUND'];

/**
 * Claims a run that was seen to have no owner, and carries it on from wherever its journal ends. `done` resolves
 * once the run has finished or been handed over, and rejects if this process lost it: to a rival, to an outage
 * that a command does not wait out, or to a fault.
 */
export function ownRun(orchestrator: Orchestrator, run: StoredRun, prepared?: Prepared): Activity {
  const { active } = orchestrator;
  const { ref } = run;
  const running = active.get(keyOf(ref));
  if (running) {
    prepared?.close();
    return running;
  }
  // A run that is cancelled no longer waits for an operator to make room.
  const impatience = new AbortController();
  const store = patientStore(orchestrator, impatience.signal);
  const activity = new Activity(store, ref);
  activity.abort.signal.addEventListener('abort', () => impatience.abort());
  active.set(keyOf(ref), activity);
  activity.done = claimAndRun({ ...orchestrator, store }, run, activity, prepared).finally(() => {
    prepared?.close();
    void activity.stop();
    active.delete(keyOf(ref));
  });
  // Whoever cares awaits `done`.
  activity.done.catch(() => {});
  return activity;
}

/** Ends a run that has no owner and cannot go on, without a report. */
export async function endRun(
  orchestrator: Orchestrator,
  run: StoredRun,
  ending: EventData<'run.finished'>,
): Promise<void> {
  const writer = await claim(orchestrator, run);
  await writer.finish({ ...ending, planDigest: run.submitted.data.planDigest });
  await tidy(orchestrator, run.ref);
}

const claim = ({ store, owner }: Orchestrator, { ref, last }: StoredRun) =>
  store.run(ref.tenant, ref.runId).claim(owner, last);

/**
 * Brings the views up to date. Whoever comes upon a finished run repeats this, in case its owner died first.
 */
async function tidy({ store, index }: Orchestrator, ref: RunRef, activity?: Activity): Promise<void> {
  const [run] = await Promise.all([StoredRun.open(store, ref), activity?.stop()]);
  await Promise.all([index.refresh(run), run.finished && forgetRun(store, ref)]);
}

async function claimAndRun(
  orchestrator: Orchestrator,
  run: StoredRun,
  activity: Activity,
  given?: Prepared,
): Promise<void> {
  const { store, index, shared } = orchestrator;
  const { ref } = run;
  if (run.finished) return tidy(orchestrator, ref);
  const writer = await claim(orchestrator, run);
  const { planDigest } = run.submitted.data;
  let prepared = given;
  try {
    await activity.start(writer.epoch, !shared);
    const [submission] = await Promise.all([
      run.submission(),
      StoredRun.open(store, ref).then((claimed) => index.refresh(claimed)),
    ]);
    await awaitRoom(orchestrator, ref.tenant, activity);
    prepared ??= await reopenPatiently(orchestrator, run, activity);
    if (prepared) await carryOut(orchestrator, ref, activity, writer, prepared, submission);
    else if (activity.isCancelled)
      await writer.finish({ runStatus: 'cancelled', planDigest, cancelledBy: activity.cancelledBy });
    else await writer.release();
  } catch (error) {
    // An owner that was paused may have sent a heartbeat after its successor tidied up.
    if (error instanceof FencedError) await tidy(orchestrator, ref, activity);
    const ending = endingAfter(error, activity);
    if (!ending) throw error;
    // A writer that has failed writes nothing more, so the end needs a claim of its own.
    const current = await StoredRun.open(store, ref);
    if (current.last.epoch !== writer.epoch) throw new FencedError(ref.runId, current.last.epoch);
    await activity.stop();
    return await endRun(orchestrator, current, ending);
  } finally {
    prepared?.close();
  }
  await tidy(orchestrator, ref, activity);
}

function endingAfter(error: unknown, { cancelledBy }: Activity): EventData<'run.finished'> | undefined {
  if (isFatal(error)) return { runStatus: 'failed', errorCode: error.code };
  // There is no room for a report, but always for the end.
  const isFull = error instanceof EvalmeshError && error.code === 'STORE_FULL';
  return cancelledBy && isFull ? { runStatus: 'cancelled', cancelledBy } : undefined;
}

/** No other owner would fare better after such an error, so the run ends as failed. */
function isFatal(error: unknown): error is EvalmeshError {
  if (error instanceof IntegrityError) return !error.isKeyUnknown;
  return error instanceof InputError || (error instanceof EvalmeshError && FATAL_CODES.includes(error.code));
}

/** Undefined if the run is cancelled or handed over during an outage. */
async function reopenPatiently(
  orchestrator: Orchestrator,
  run: StoredRun,
  activity: Activity,
): Promise<Prepared | undefined> {
  for (;;) {
    try {
      const prepared = await reopenRun(orchestrator, run, activity.abort.signal.aborted);
      activity.endWait();
      return prepared;
    } catch (error) {
      if (!orchestrator.shared || !isOutage(error)) throw error;
      if (!(await activity.waitFor(must(AWAITED[error.code])))) return undefined;
    }
  }
}

async function carryOut(
  orchestrator: Orchestrator,
  { tenant, runId }: RunRef,
  activity: Activity,
  writer: RunWriter,
  { sealed, services, reused }: Prepared,
  { executeOnly, traceparent }: Submission,
): Promise<void> {
  const { store, shared, gates: allGates, onTracingProblem } = orchestrator;
  const { plan, planDigest } = sealed;
  const batches = plan.labelSources?.batches;
  const gates = allGates.get(tenant) ?? new Map();
  allGates.set(tenant, gates);
  const called = runtimesOf(plan).map(({ descriptor }) => serviceKey(descriptor));
  activity.gates = () => [...gates].filter(([key]) => called.includes(key));
  activity.progress.total = plan.work.trials;

  const room = watchRoom(orchestrator, tenant, activity);
  let lost: { error: unknown } | undefined;
  async function writeBatch(events: readonly RunEvent[]): Promise<void> {
    try {
      await writer.writeBatch(events);
      room.check();
      activity.observe(events, executeOnly);
      if (activity.onSurvival && events.some(({ data }) => 'recordDigest' in data)) activity.survive();
    } catch (error) {
      lost ??= { error };
      activity.handOver('now');
      throw error;
    }
  }
  async function* history(): History {
    for await (const frame of writer.history()) {
      activity.observe(frame.events, executeOnly);
      yield frame;
    }
  }

  const serviceWait: ServiceWait = {
    async pause(key, awayMs) {
      // A command waits as long as it would for a call. A server has nobody to resume the run later.
      const isExecutor = plan.variants.some(({ executor }) => serviceKey(executor) === key);
      const limitMs = shared
        ? Infinity
        : plan.policy[isExecutor ? 'execution' : 'evaluation'].maxUnavailableMs;
      return awayMs < limitMs && activity.waitFor(`${key}, which cannot be reached`);
    },
    end: () => activity.endWait(),
  };

  let tableDigest: string | undefined;
  const options: Parameters<typeof runPlan>[1] = {
    runId,
    scope: tenant,
    runtime: systemRuntime,
    evidence: writer,
    eventWriter: { writeBatch },
    history: history(),
    signal: activity.abort.signal,
    suspend: activity.suspend.signal,
    reused,
    labels: batches && (await readBatches(store, tenant, batches)),
    executeOnly,
    gates,
    confirmService: (key) => services.confirmIdentity(key),
    onRace: (entrants) => (activity.entrants = entrants),
    serviceWait,
    async storeResult(report, table) {
      [tableDigest] = await Promise.all([
        storeTable(store, tenant, table),
        storeDocument(store, tenant, report),
      ]);
    },
  };
  const traced = { sealed, runId, tenant, traceparent, onProblem: onTracingProblem };
  const outcome = await traceRun(traced, (tracer) => runPlan(sealed, { ...options, tracer }));
  if (lost) throw lost.error;
  if (outcome.suspended) {
    await writer.release();
    if (outcome.error) throw outcome.error;
    return room.explainRelease();
  }
  const { report } = outcome;
  await writer.finish({
    runStatus: report.status.runStatus,
    planDigest,
    bundleDigests: {
      ...report.bundleDigests,
      table: must(tableDigest),
      ...(batches && { labels: digestJson(batches) }),
    },
    reportDigest: digestJson(report),
    errorCode: report.error?.code,
    cancelledBy: report.status.runStatus === 'cancelled' ? activity.cancelledBy : undefined,
  });
}
