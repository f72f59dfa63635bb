import type { EvidenceStatus } from '../../../schemas/analysis.js';
import { IDENTITY_CHANGED } from '../../../schemas/calls.js';
import type { RunStatus } from '../../../schemas/event.js';
import { digestJson } from '../../../schemas/json.js';
import type { Stage } from '../../../schemas/record.js';
import type { AnalysisResult, ExecutionBundle, FailureGroup, Report } from '../../../schemas/report.js';
import { findVacuous } from '../analysis/all-wrong.js';
import type { Choice } from '../analysis/best-variant.js';
import { decide, decideWinner } from '../analysis/decide.js';
import { decidingQuestions } from '../analysis/questions.js';
import { summarizeMetric } from '../analysis/summarize.js';
import { must } from '../plan/checks.js';
import { decidesOnLabels } from '../plan/labels.js';
import { metricsOf } from '../plan/metrics.js';
import { changedScorers } from '../plan/open.js';
import type { Sealed } from '../plan/seal.js';
import { evaluationCoverage, executionCoverage, forEachGap, summarizeLatency } from '../table/coverage.js';
import type { RunState } from './state.js';

type Analyses = Record<string, AnalysisResult>;

function outcomeOf({ lifecycle: { ending } }: RunState): { bundleStatus: RunStatus; reasonCode?: string } {
  if (ending?.status === 'failed') return { bundleStatus: 'failed', reasonCode: ending.error.code };
  if (ending?.status === 'budget-exhausted') return { bundleStatus: ending.status, reasonCode: ending.code };
  return { bundleStatus: ending?.status === 'cancelled' ? 'cancelled' : 'completed' };
}

export function buildBundles(run: RunState): Report['bundles'] {
  const { table, totals, budget, sealed, options } = run;
  const { executionPlanDigest, evaluationPlanDigest } = sealed.plan.digests;
  const outcome = outcomeOf(run);
  const shared = (stage: Stage) => ({
    runId: options.runId,
    ...outcome,
    recordsDigest: totals.digests[stage].digest(),
    unverifiedCost: budget.unverified.has(stage) || undefined,
  });

  const { countedUnits, design } = table;
  const dropped = [...table.droppedAfter].map(([variant, units]) => [
    must(sealed.plan.variants[variant]).variantId,
    units,
  ]);
  const coverage = executionCoverage(table, outcome.bundleStatus === 'budget-exhausted');
  // An execution that is whole has completed, whatever then befell the scoring.
  const isWhole =
    coverage.started === coverage.planned &&
    coverage.cancelled === 0 &&
    outcome.reasonCode !== IDENTITY_CHANGED;
  const own: ExecutionBundle = {
    ...shared('execution'),
    ...(isWhole && { bundleStatus: 'completed', reasonCode: undefined }),
    executionPlanDigest,
    coverage,
    sequential:
      countedUnits === undefined
        ? undefined
        : {
            countedUnits,
            totalUnits: design.unitCount,
            droppedAfter: dropped.length > 0 ? Object.fromEntries(dropped) : undefined,
          },
  };
  const execution = findSameExecution(run, own) ?? own;
  const evaluation = {
    ...shared('evaluation'),
    evaluationPlanDigest,
    executionBundleDigest: digestJson(execution),
    coverage: evaluationCoverage(table),
  };
  return { execution, evaluation };
}

/** A run that took one source's whole execution, and nothing else, keeps its bundle and so its digest. */
function findSameExecution(
  { sealed, totals, options }: RunState,
  own: ExecutionBundle,
): ExecutionBundle | undefined {
  const [earlier] = options.reused?.recorded.bundles ?? [];
  if (
    !earlier ||
    sealed.plan.reuse?.runIds.length !== 1 ||
    totals.reuse.summarize().variants.some(({ made }) => made > 0)
  )
    return undefined;
  const shapeOf = ({
    executionPlanDigest,
    bundleStatus,
    coverage,
    sequential,
    unverifiedCost,
  }: ExecutionBundle) =>
    digestJson({ executionPlanDigest, bundleStatus, coverage, sequential, unverifiedCost });
  return shapeOf(earlier) === shapeOf(own) ? earlier : undefined;
}

function listFailures({ sealed: { plan }, table, totals }: RunState): FailureGroup[] {
  const failures = totals.failures.copy();
  forEachGap(table, (coordinate, metricId, code) => {
    const { sample, variant } = table.design.locate(coordinate);
    const { variantId } = must(plan.variants[variant]);
    failures.add(
      { stage: 'evaluation', variantId, metricId, code, exampleSampleId: must(table.sampleIds[sample]) },
      coordinate,
    );
  });
  return failures.list();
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
  { analyses, choice, labels }: Pick<Report, 'analyses' | 'labels'> & { choice: Choice | undefined },
): Report {
  const {
    table,
    totals,
    lifecycle: { ending },
    sealed: { plan, planDigest, host },
    options,
  } = run;
  const { runId, runtime, reused, executeOnly } = options;
  const runStatus = outcomeOf(run).bundleStatus;
  const evidenceStatus = evidenceStatusOf(runStatus, analyses, executeOnly);
  const trust =
    reused?.recorded.isUntrusted || run.sealed.baseline?.recorded.isUntrusted ? 'unknown' : 'declared';
  const gates = [
    runStatus !== 'completed' && 'decision-run-not-completed',
    plan.partial !== undefined && 'decision-partial-run',
    table.people?.isAwaited && decidesOnLabels(plan) && 'decision-labels-awaited',
    totals.prices.haveChanged && restsOnCost(run.sealed) && 'decision-prices-differ',
    trust === 'unknown' && 'decision-execution-provenance-indeterminate',
    bundles.execution.unverifiedCost && 'decision-execution-provider-cost-budget-indeterminate',
    bundles.evaluation.unverifiedCost && 'decision-evaluation-provider-cost-budget-indeterminate',
  ].filter((gate) => typeof gate === 'string');
  const variants = plan.variants.map(({ variantId, recorded }, variant) => ({
    variantId,
    supplied: recorded && (true as const),
    coverage: executionCoverage(table, bundles.execution.coverage.budgetCensored > 0, variant),
    latencyMs: summarizeLatency(table, variant),
    ...must(totals.variants[variant]),
    metrics: Object.fromEntries(
      (executeOnly ? [] : metricsOf(plan)).map((metric) => [
        metric.metricId,
        summarizeMetric(metric, variant, table),
      ]),
    ),
  }));
  const circumstances = { evidenceStatus, gates, variants, allWrong: findVacuous(plan, variants) };
  const decision =
    !plan.decision || executeOnly
      ? undefined
      : plan.decision.decisionKind === 'best-variant'
        ? decideWinner(
            plan.decision,
            plan.variants.map(({ variantId }) => variantId),
            must(choice),
            circumstances,
          )
        : decide(plan.decision, analyses, circumstances);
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
    error:
      ending?.status === 'failed'
        ? { ...ending.error, services: run.swapped.size > 0 ? [...run.swapped].sort() : undefined }
        : undefined,
    provenance: {
      trust,
      reused: plan.reuse?.depth && { runId: must(plan.reuse.runIds[0]), depth: plan.reuse.depth },
      scorerVersions: changedScorers(plan),
    },
    reuse: (plan.reuse ?? plan.baseline) && {
      ...totals.reuse.summarize(),
      pricesDiffer: totals.prices.haveChanged || undefined,
    },
    bundles,
    bundleDigests: {
      execution: digestJson(bundles.execution),
      evaluation: digestJson(bundles.evaluation),
      analysis,
      decision:
        decision && digestJson({ decisionPlanDigest: plan.digests.decisionPlanDigest, analysis, decision }),
    },
    variants,
    evaluationUsage: totals.evaluationUsage,
    failures: listFailures(run),
    judgeAgreement: totals.agreement.list(),
    labels,
    analyses,
    decision,
    summaries: options.summaries === undefined ? host.summaries : options.summaries,
    annotations: options.annotations === undefined ? host.annotations : options.annotations,
    extensions: options.extensions ?? host.extensions,
  };
}

function restsOnCost({ plan, scorers }: Sealed): boolean {
  const costly = scorers.flatMap(({ reads, metrics }) =>
    reads.providerCost ? metrics.map(({ metricId }) => metricId) : [],
  );
  const deciding = decidingQuestions(plan).flatMap(({ metricId, components = [] }) => [
    { metricId },
    ...components.map(({ metric }) => metric),
  ]);
  return deciding.some(({ metricId }) => costly.includes(metricId));
}

function evidenceStatusOf(runStatus: RunStatus, analyses: Analyses, executeOnly = false): EvidenceStatus {
  const results = Object.values(analyses);
  if (results.some(({ coverage }) => coverage?.sourceUnavailable)) return 'unresolvable';
  const whole = results.every(
    ({ coverage: rows }) => !rows || rows.observed - rows.partial + rows.notApplicable === rows.planned,
  );
  return whole && runStatus === 'completed' && !executeOnly ? 'complete' : 'partial';
}
