import { EvalmeshError, InputError } from '../../../schemas/errors.js';
import type { RunEvent } from '../../../schemas/event.js';
import { digestJson } from '../../../schemas/json.js';
import { serviceKey } from '../../../schemas/service.js';
import { must } from '../../core/plan/checks.js';
import { runtimesOf } from '../../core/plan/open.js';
import type { History } from '../../core/ports.js';
import { runPlan } from '../../core/run/run.js';
import { FencedError } from '../../store/errors.js';
import type { RunWriter } from '../../store/run-writer.js';
import type { RunRef } from '../../store/subjects.js';
import { systemRuntime } from '../runtime/runtime.js';
import { Activity, forgetRun } from './activity.js';
import { StoredRun, storeDocument, storeTable } from './documents.js';
import { keyOf, type Orchestrator } from './orchestrator.js';
import type { Prepared } from './prepare.js';
import { reopenRun } from './prepare.js';

/** No other owner would fare better after these, so the run ends as failed. */
const FATAL_CODES = ['STORE_CORRUPT', 'GOLD_ERASED', 'BLOB_NOT_FOUND'];

/**
 * Claims a run and carries it on from wherever its journal ends. `done` resolves once the run has finished or
 * been handed over, and rejects if this process lost it: to a later owner, to the broker, or to a fault.
 */
export function ownRun(orchestrator: Orchestrator, ref: RunRef, prepared?: Prepared): Activity {
  const { active, store } = orchestrator;
  const running = active.get(keyOf(ref));
  if (running) {
    prepared?.close();
    return running;
  }
  const activity = new Activity(store, ref);
  active.set(keyOf(ref), activity);
  activity.done = work(orchestrator, ref, activity, prepared).finally(() => {
    prepared?.close();
    void activity.stop();
    active.delete(keyOf(ref));
  });
  // Whoever cares awaits `done`.
  activity.done.catch(() => {});
  return activity;
}

/** Ends a run that cannot go on, without a report. An owner that gives its `activity` spares a later one. */
export async function failRun(
  orchestrator: Orchestrator,
  ref: RunRef,
  errorCode: string,
  activity?: Activity,
): Promise<void> {
  const { store, owner } = orchestrator;
  const run = await StoredRun.open(store, ref);
  if (!run.finished) {
    if (activity && run.last.epoch !== activity.epoch) throw new FencedError(ref.runId, run.last.epoch);
    const writer = await store.run(ref.tenant, ref.runId).claim(owner);
    await writer.finish({ runStatus: 'failed', planDigest: run.submitted.data.planDigest, errorCode });
  }
  await tidy(orchestrator, ref, activity);
}

/**
 * Brings the views up to date. Whoever comes upon a finished run repeats this, in case its owner died first.
 */
async function tidy({ store, index }: Orchestrator, ref: RunRef, activity?: Activity): Promise<void> {
  const [run] = await Promise.all([StoredRun.open(store, ref), activity?.stop()]);
  await Promise.all([index.refresh(run), run.finished && forgetRun(store, ref)]);
}

async function work(
  orchestrator: Orchestrator,
  ref: RunRef,
  activity: Activity,
  given?: Prepared,
): Promise<void> {
  const { store, index, owner } = orchestrator;
  const run = await StoredRun.open(store, ref);
  if (run.finished) return tidy(orchestrator, ref);
  const writer = await store.run(ref.tenant, ref.runId).claim(owner);
  activity.epoch = writer.epoch;
  let prepared = given;
  try {
    const [submission] = await Promise.all([
      run.submission(),
      activity.start(),
      StoredRun.open(store, ref).then((claimed) => index.refresh(claimed)),
    ]);
    prepared ??= await reopenRun(orchestrator, run, activity.abort.signal.aborted);
    await own(orchestrator, ref, activity, writer, prepared, submission.executeOnly);
  } catch (error) {
    if (error instanceof InputError || (error instanceof EvalmeshError && FATAL_CODES.includes(error.code)))
      return await failRun(orchestrator, ref, error.code, activity);
    // An owner that was paused may have sent a heartbeat after its successor tidied up.
    if (error instanceof FencedError) await tidy(orchestrator, ref, activity);
    throw error;
  } finally {
    prepared?.close();
  }
  await tidy(orchestrator, ref, activity);
}

async function own(
  { store, gates: allGates }: Orchestrator,
  { tenant, runId }: RunRef,
  activity: Activity,
  writer: RunWriter,
  { sealed, services, reused }: Prepared,
  executeOnly?: boolean,
): Promise<void> {
  const { plan, planDigest } = sealed;
  const gates = allGates.get(tenant) ?? new Map();
  allGates.set(tenant, gates);
  const called = runtimesOf(plan).map(({ descriptor }) => serviceKey(descriptor));
  activity.gates = () => [...gates].filter(([key]) => called.includes(key));
  activity.progress.total = plan.work.trials;

  let lost: { error: unknown } | undefined;
  async function writeBatch(events: readonly RunEvent[]): Promise<void> {
    try {
      await writer.writeBatch(events);
      activity.observe(events, executeOnly);
      if (activity.onAdvance && events.some(({ data }) => 'recordDigest' in data)) {
        activity.onAdvance();
        activity.onAdvance = undefined;
      }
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

  let tableDigest: string | undefined;
  const outcome = await runPlan(sealed, {
    runId,
    scope: tenant,
    runtime: systemRuntime,
    evidence: writer,
    eventWriter: { writeBatch },
    history: history(),
    signal: activity.abort.signal,
    suspend: activity.suspend.signal,
    reused,
    executeOnly,
    gates,
    confirmService: (key) => services.confirmIdentity(key),
    async storeResult(report, table) {
      [tableDigest] = await Promise.all([
        storeTable(store, tenant, table),
        storeDocument(store, tenant, report),
      ]);
    },
  });
  if (lost) throw lost.error;
  if (outcome.suspended) {
    await writer.release();
    if (outcome.error) throw outcome.error;
    return;
  }
  const { report } = outcome;
  await writer.finish({
    runStatus: report.status.runStatus,
    planDigest,
    bundleDigests: { ...report.bundleDigests, table: must(tableDigest) },
    reportDigest: digestJson(report),
    errorCode: report.error?.code,
  });
}
