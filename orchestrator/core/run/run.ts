import { EvalmeshError, refuse } from '../../../schemas/errors.js';
import { canonicalJson, digestJson } from '../../../schemas/json.js';
import type { Report } from '../../../schemas/report.js';
import { serviceKey } from '../../../schemas/service.js';
import { analyze } from '../analysis/analyze.js';
import { measured } from '../analysis/measured.js';
import { must } from '../plan/checks.js';
import type { Sealed } from '../plan/seal.js';
import { reuses } from '../reuse.js';
import { replay } from './replay.js';
import { analysisDigest, buildBundles, buildReport, type Course } from './report.js';
import { type RunOptions, RunState } from './state.js';
import { type RunError, within } from './status.js';
import { runTrials } from './trials.js';

const OBSERVER_WAIT_MS = 1000;

export type RunOutcome =
  { suspended: true } | { suspended?: undefined; report: Report; observerFailed: boolean };

/** Takes a sealed plan through execution, evaluation, analysis and decision, to its report. */
export async function runPlan(sealed: Sealed, options: RunOptions): Promise<RunOutcome> {
  const { eventWriter, signal, suspend, summaries, annotations, extensions } = options;
  const { writerMode } = sealed.plan.policy.eventDelivery;
  if (eventWriter && writerMode === 'disabled')
    refuse(
      ['eventWriter'],
      'was given, but policy.eventDelivery.writerMode is "disabled"; set it to "required"',
    );
  canonicalJson({ summaries, annotations, extensions });

  const run = new RunState(sealed, options);
  if (!eventWriter && writerMode === 'required') {
    fail(run, {
      code: 'EXECUTION_RUNTIME_EVENT_WRITER_REQUIRED',
      stage: 'configuration',
      message: 'The policy requires an event writer, and none was given.',
    });
  }
  const interrupt = () => {
    if (suspend?.aborted) run.stop.drain({ status: 'suspended' });
    if (signal?.aborted) run.stop.abort({ status: 'cancelled' });
  };
  for (const source of [signal, suspend]) source?.addEventListener('abort', interrupt);
  let course: Course;
  try {
    interrupt();
    run.stalls.start();
    course = await measure(run);
  } finally {
    run.stalls.stop();
    for (const source of [signal, suspend]) source?.removeEventListener('abort', interrupt);
    await run.delivery.flushed();
  }
  if (run.stop.halt?.status === 'suspended') return { suspended: true };
  await confirmServices(run);
  const report = await conclude(run, course);
  if (run.observer) await within(options.runtime, OBSERVER_WAIT_MS, run.observer.idle);
  return { report, observerFailed: run.observer?.failed ?? false };
}

function fail({ stop }: RunState, error: RunError): void {
  stop.abort({ status: 'failed', error });
}

async function measure(run: RunState): Promise<Course> {
  const {
    sealed: { plan, planDigest },
    options: { history, reuse, executeOnly },
  } = run;
  const { executionPlanDigest, evaluationPlanDigest } = plan.digests;
  const planned = plan.work.trials;
  if (history) await replay(run, history);
  const executes = !reuses(reuse, 'execution');
  if (executes) void run.announce('execution.run.started', { planDigest, executionPlanDigest, planned });
  if (!executeOnly && !reuses(reuse, 'evaluation')) {
    const executionBundleDigest = executes
      ? undefined
      : run.options.reuse?.source.report.bundleDigests.execution;
    void run.announce('evaluation.run.started', { evaluationPlanDigest, executionBundleDigest, planned });
  }
  if (executes && !run.stop.halt) await preflight(run);
  return runTrials(run);
}

/** Fails closed: an executor that cannot say that the requirements are met gets no call. */
async function preflight(run: RunState): Promise<void> {
  const { requires = {} } = run.sealed.plan.dataset;
  if (Object.values(requires).every((names) => names.length === 0)) return;
  for (const [name, executor] of new Map(run.sealed.executors.map((each) => [serviceKey(each), each]))) {
    const asked = (async () =>
      (await executor.preflight?.(requires)) ?? ['it has no Preflight to check them'])();
    const unmet = (await run.stop.waitFor(asked.catch(() => ['its Preflight failed']))) ?? [];
    if (unmet.length > 0) {
      const message = `${name} does not meet the dataset's requirements: ${unmet.join('; ')}`
        .slice(0, 2000)
        .toWellFormed();
      fail(run, { code: 'requirements-unmet', stage: 'configuration', message });
    }
  }
}

async function confirmServices({ options, stop }: RunState): Promise<void> {
  try {
    await options.confirmServices?.();
  } catch (error) {
    if (!(error instanceof EvalmeshError)) throw error;
    stop.discredit({ code: error.code, stage: 'infrastructure', message: error.message });
  }
}

async function conclude(run: RunState, course: Course): Promise<Report> {
  const {
    sealed,
    ledger,
    stop,
    delivery,
    options: { runtime, reuse, executeOnly, storeReport },
  } = run;
  const bundles = buildBundles(run, course);
  for (const stage of executeOnly ? (['execution'] as const) : (['execution', 'evaluation'] as const)) {
    const { bundleStatus, reasonCode } = bundles[stage];
    if (!reuses(reuse, stage))
      void run.announce(`${stage}.run.${bundleStatus}`, {
        bundleDigest: digestJson(bundles[stage]),
        reasonCode,
      });
  }

  const data = measured(sealed, ledger.columns, bundles.execution);
  let analyses: Report['analyses'] = {};
  if (reuses(reuse, 'analysis')) analyses = reuse.source.report.analyses;
  else if (!executeOnly) {
    void run.announce('analysis.run.started', {
      analysisPlanDigest: sealed.plan.digests.analysisPlanDigest,
      evaluationBundleDigest: digestJson(bundles.evaluation),
    });
    analyses = await analyze(data, runtime);
    void run.announce('analysis.run.completed', { bundleDigest: analysisDigest(run, bundles, analyses) });
  }

  const halt = stop.halt;
  const report = buildReport(run, bundles, data, analyses);
  if (report.decision) {
    const { decisionStatus, verdict, reasonCodes } = report.decision;
    void run.announce(decisionStatus === 'decided' ? 'decision.completed' : 'decision.not-decided', {
      decisionDigest: must(report.bundleDigests.decision),
      verdict,
      reasonCodes,
    });
  }
  await delivery.flushed();
  if (stop.halt === halt) {
    await storeReport?.(report);
    await delivery.emit('report.materialized', {
      reportDigest: digestJson(report),
      runStatus: report.status.runStatus,
    });
  }
  // If even these last events could not be written, the run has failed and gives no verdict.
  return JSON.parse(canonicalJson(stop.halt === halt ? report : buildReport(run, bundles, data, analyses)));
}
