// The rows of a result table.

import type { Plan } from '../../schemas/plan.js';
import type { AnalysisResult, Report, RowCoverage } from '../../schemas/report.js';
import { isQuantitative, measuresOf } from '../core/plan/metrics.js';
import { changeOf } from '../platform/results/change.js';
import { plannedVariants } from '../platform/results/variants.js';
import { describeDrop } from './coverage.js';
import { viewResult } from './estimate.js';
import { nameOf, uncorrectedNote } from './numbers.js';

export interface ScoreRow {
  /** A variant, or "new vs old". */
  label: string;
  /** In a difference, the treatment. */
  variantId: string;
  /** Of an analysis that is limited to some cohorts. */
  cohortAnalysisId?: string;
  value: string;
  /** Or the reason that there is none. */
  interval: string;
  /** In trials. A difference has none of its own. */
  counts?: { planned: number; scored: number; failed: number };
  isDeciding: boolean;
  /** A difference that does not decide, and is on the worse side beyond chance. */
  isWorse?: boolean;
}

export interface MetricScores {
  metricId: string;
  /** Says so if its rows are of a quantile, or of capped values. */
  name: string;
  isLowerBetter: boolean;
  rows: ScoreRow[];
}

/** The analyses in the plan's order, without those of which a partial run has no trial. */
export function listAnalyses(plan: Plan, { analyses }: Report) {
  return plan.analyses.flatMap((spec) =>
    ('members' in spec ? spec.members : [spec]).flatMap(({ analysisId }) => {
      const result = analyses[analysisId];
      return !result || (plan.partial && result.coverage?.planned === 0)
        ? []
        : [{ analysisId, spec, result }];
    }),
  );
}

/** Whether a treatment did worse than its control, whatever the missing scores were. */
export const isWorse = (result: AnalysisResult): boolean =>
  result.controlVariantId !== undefined && changeOf(result) === 'regressed';

/** Each metric with its variants' scores and then its differences. The deciding metrics come first. */
export function listScores(plan: Plan, report: Report): MetricScores[] {
  const { analyses, decision } = report;
  const variants = plannedVariants(report);
  const decidingIds =
    decision && !plan.partial ? (analyses[decision.analysisId]?.memberIds ?? [decision.analysisId]) : [];
  const results = listAnalyses(plan, report).map(({ analysisId, spec, result }) => ({
    ...result,
    analysisId,
    cohortAnalysisId: spec.cohortFilter && spec.analysisId,
    isPlain: !spec.cohortFilter && result.method !== 'quantile',
    isDeciding: decidingIds.includes(analysisId),
  }));
  const metrics = measuresOf(plan);
  const metricIds = [...results.filter(({ isDeciding }) => isDeciding), ...metrics, ...results].flatMap(
    ({ metricId }) => metricId ?? [],
  );

  return [...new Set(metricIds)].flatMap((metricId) => {
    const own = results.filter((result) => result.metricId === metricId);
    const toRow = (result: (typeof own)[number]) => ({
      ...describe(plan, report, result, result.isPlain ? '' : ` (${result.analysisId})`),
      cohortAnalysisId: result.cohortAnalysisId,
      isDeciding: result.isDeciding,
      isWorse: !result.isDeciding && isWorse(result),
    });
    const metric = metrics.find((each) => each.metricId === metricId);
    // A preference has no score but its lead over the control.
    const scores = (metric?.pairwise ? [] : variants).flatMap(
      ({ variantId, metrics: summaries }): ScoreRow[] => {
        const analysed = own.filter(
          (result) => result.variantId === variantId && result.controlVariantId === undefined,
        );
        const summary = summaries[metricId];
        // A variant without any score keeps its row, which says how many of its trials failed.
        const hasRow = summary && metric && isQuantitative(metric) && countRows(summary.coverage).planned > 0;
        if (!hasRow || analysed.some(({ isPlain }) => isPlain)) return analysed.map(toRow);
        const mean = {
          analysisStatus: 'completed',
          metricId,
          variantId,
          estimate: summary.mean,
          coverage: summary.coverage,
        } as const;
        return [
          {
            ...describe(plan, report, mean, metric.quantile ? ' (mean)' : uncorrectedNote(plan, metricId)),
            isDeciding: false,
          },
          ...analysed.map(toRow),
        ];
      },
    );
    const rows = [
      ...scores,
      ...own.filter(({ controlVariantId }) => controlVariantId !== undefined).map(toRow),
    ];
    const isLowerBetter = metric?.direction === 'lower-is-better';
    return rows.length > 0 ? [{ metricId, name: nameOf(plan, metricId), isLowerBetter, rows }] : [];
  });
}

/** Each variant's histogram. Its highest bar holds its upper edge too. */
export const listBars = (variants: Report['variants'], metric: string) =>
  variants.flatMap(({ variantId: variant, metrics }) =>
    (metrics[metric]?.histogram ?? []).map((bar, at, { length }) => {
      const end = bar.from === bar.to || at === length - 1 ? { max: bar.to } : { below: bar.to };
      return { ...bar, variantId: variant, scope: { metric, variant, min: bar.from, ...end } };
    }),
  );

function describe(
  plan: Plan,
  report: Report,
  result: AnalysisResult,
  suffix: string,
): Omit<ScoreRow, 'isDeciding'> {
  const { variantId = '', controlVariantId, coverage } = result;
  const { value, interval } = viewResult(plan, result);
  const isDifference = controlVariantId !== undefined;
  const drop = !isDifference && describeDrop(plan, report, variantId);
  return {
    label: `${variantId}${isDifference ? ` vs ${controlVariantId}` : ''}${suffix}${drop ? ` (${drop})` : ''}`,
    variantId,
    value,
    interval,
    counts: isDifference || !coverage ? undefined : countRows(coverage),
  };
}

function countRows({
  planned,
  notApplicable,
  observed,
  missing,
  invalid,
  evaluationFailed,
  sourceUnavailable,
}: RowCoverage) {
  return {
    planned: planned - notApplicable,
    scored: observed,
    failed: missing + invalid + evaluationFailed + sourceUnavailable,
  };
}
