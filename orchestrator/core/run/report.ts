import type { EvidenceStatus } from '../../../schemas/analysis.js';
import type { RunStatus } from '../../../schemas/event.js';
import { digestJson } from '../../../schemas/json.js';
import type { Stage } from '../../../schemas/record.js';
import type { AnalysisResult, ExecutionBundle, Report } from '../../../schemas/report.js';
import { findAllWrong } from '../analysis/all-wrong.js';
import { decide } from '../analysis/decide.js';
import type { Measured } from '../analysis/measured.js';
import { summarizeMetric } from '../analysis/summarize.js';
import { must } from '../plan/checks.js';
import { metricsOf } from '../plan/metrics.js';
import { reuses } from '../reuse.js';
import type { RunState } from './state.js';

/** What the way that the trials were run adds to the execution's bundle. */
export type Course = Pick<ExecutionBundle, 'sequential' | 'retried'>;

type Analyses = Record<string, AnalysisResult>;

function outcomeOf({ stop: { halt } }: RunState): { bundleStatus: RunStatus; reasonCode?: string } {
  if (halt?.status === 'failed') return { bundleStatus: 'failed', reasonCode: halt.error.code };
  if (halt?.status === 'budget-exhausted') return { bundleStatus: halt.status, reasonCode: halt.code };
  return { bundleStatus: halt?.status === 'cancelled' ? 'cancelled' : 'completed' };
}

/** A reused stage keeps its bundle, and so its digest. */
export function buildBundles(run: RunState, course: Course): Report['bundles'] {
  const {
    ledger,
    budget,
    sealed,
    options: { runId, reuse },
  } = run;
  const { executionPlanDigest, evaluationPlanDigest } = sealed.plan.digests;
  const outcome = outcomeOf(run);
  const shared = (stage: Stage) => ({
    runId,
    ...outcome,
    recordsDigest: ledger.digests[stage].digest(),
    unverifiedCost: budget.unverified.has(stage) || undefined,
  });

  const coverage = ledger.executionCoverage(outcome.bundleStatus === 'budget-exhausted');
  // An execution that is whole stays reusable, whatever then befell the scoring.
  const { cutShort, discredited } = run.stop;
  const whole =
    coverage.started === coverage.planned && coverage.cancelled === 0 && !cutShort && !discredited;
  const execution = reuses(reuse, 'execution')
    ? reuse.source.report.bundles.execution
    : {
        ...shared('execution'),
        ...(whole && { bundleStatus: 'completed' as const, reasonCode: undefined }),
        executionPlanDigest,
        coverage,
        ...course,
      };
  const evaluation = reuses(reuse, 'evaluation')
    ? reuse.source.report.bundles.evaluation
    : {
        ...shared('evaluation'),
        evaluationPlanDigest,
        executionBundleDigest: digestJson(execution),
        coverage: ledger.evaluationCoverage(),
      };
  return { execution, evaluation };
}

export function analysisDigest(
  { sealed }: RunState,
  { evaluation }: Report['bundles'],
  analyses: Analyses,
): string {
  return digestJson({
    analysisPlanDigest: sealed.plan.digests.analysisPlanDigest,
    evaluationBundleDigest: digestJson(evaluation),
    analyses,
  });
}

export function buildReport(
  run: RunState,
  bundles: Report['bundles'],
  data: Measured,
  analyses: Analyses,
): Report {
  const {
    ledger,
    stop,
    sealed: { plan, planDigest, host, samples },
    options,
  } = run;
  const { runId, runtime, reuse, executeOnly } = options;
  const runStatus = outcomeOf(run).bundleStatus;
  const evidenceStatus = evidenceStatusOf(runStatus, analyses, executeOnly);
  const trust = reuse?.source.report.provenance.trust ?? 'declared';
  const gates = [
    runStatus !== 'completed' && 'decision-run-not-completed',
    trust === 'unknown' && 'decision-execution-provenance-indeterminate',
    bundles.execution.unverifiedCost && 'decision-execution-provider-cost-budget-indeterminate',
    bundles.evaluation.unverifiedCost && 'decision-evaluation-provider-cost-budget-indeterminate',
  ].filter((gate) => typeof gate === 'string');
  const variants = plan.variants.map(({ variantId }, variant) => ({
    variantId,
    coverage: ledger.executionCoverage(bundles.execution.coverage.budgetCensored > 0, variant),
    latencyMs: ledger.latency(variant),
    rateLimitedMs: ledger.rateLimitedMs[variant],
    usage: must(ledger.executionUsage[variant]),
    metrics: Object.fromEntries(
      (executeOnly ? [] : metricsOf(plan)).map((metric) => [
        metric.metricId,
        summarizeMetric(metric, variant, data),
      ]),
    ),
  }));
  const circumstances = { evidenceStatus, gates, allWrong: findAllWrong(plan, variants) };
  const decision = plan.decision && !executeOnly ? decide(plan.decision, analyses, circumstances) : undefined;
  const analysis = analysisDigest(run, bundles, analyses);

  return {
    schemaVersion: 'evalmesh.report/v1',
    runId,
    planDigest,
    startedAt: run.started.at,
    finishedAt: runtime.timestamp(),
    status: {
      runStatus,
      evidenceStatus,
      conclusionStatus: !decision
        ? 'not-evaluated'
        : decision.decisionStatus === 'decided'
          ? 'conclusive'
          : 'inconclusive',
    },
    error: stop.halt?.status === 'failed' ? stop.halt.error : undefined,
    provenance: { trust, reused: reuse && { runId: reuse.source.report.runId, depth: reuse.depth } },
    bundles,
    bundleDigests: {
      execution: digestJson(bundles.execution),
      evaluation: digestJson(bundles.evaluation),
      analysis,
      decision:
        decision && digestJson({ decisionPlanDigest: plan.digests.decisionPlanDigest, analysis, decision }),
    },
    variants,
    evaluationUsage: ledger.evaluationUsage,
    failures: ledger.listFailures(
      (sample) => must(samples.at(sample)).sampleId,
      plan.variants.map(({ variantId }) => variantId),
    ),
    judgeAgreement: ledger.agreement.list(),
    analyses,
    decision,
    summaries: options.summaries === undefined ? host.summaries : options.summaries,
    annotations: options.annotations === undefined ? host.annotations : options.annotations,
    extensions: options.extensions ?? host.extensions,
  };
}

function evidenceStatusOf(runStatus: RunStatus, analyses: Analyses, executeOnly = false): EvidenceStatus {
  const results = Object.values(analyses);
  if (results.some(({ coverage }) => coverage?.sourceUnavailable)) return 'unresolvable';
  const whole = results.every(
    ({ coverage: rows }) => !rows || rows.observed - rows.partial + rows.notApplicable === rows.planned,
  );
  return whole && runStatus === 'completed' && !executeOnly ? 'complete' : 'partial';
}
