// The rows of a result table.

import type { Plan } from '../../schemas/plan.js';
import type { AnalysisResult, Report, RowCoverage } from '../../schemas/report.js';
import { measuresOf } from '../core/plan/metrics.js';
import { describeDrop, plannedVariants } from './coverage.js';
import { viewResult } from './estimate.js';
import { nameOf } from './numbers.js';

export interface ScoreRow {
  /** A variant, or "new vs old". */
  label: string;
  value: string;
  /** Or the reason that there is none. */
  interval: string;
  /** In trials. A difference has none of its own. */
  counts?: { planned: number; scored: number; failed: number };
  isDeciding: boolean;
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

/** Each metric with its variants' scores and then its differences. The deciding metrics come first. */
export function listScores(plan: Plan, report: Report): MetricScores[] {
  const { analyses, decision } = report;
  const variants = plannedVariants(report);
  const decidingIds =
    decision && !plan.partial ? (analyses[decision.analysisId]?.memberIds ?? [decision.analysisId]) : [];
  const results = listAnalyses(plan, report).map(({ analysisId, spec, result }) => ({
    ...result,
    analysisId,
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
      isDeciding: result.isDeciding,
    });
    // A preference has no score but its lead over the control.
    const isPairwise = metrics.some((metric) => metric.metricId === metricId && metric.pairwise);
    const scores = (isPairwise ? [] : variants).flatMap(({ variantId, metrics: summaries }): ScoreRow[] => {
      const analysed = own.filter(
        (result) => result.variantId === variantId && result.controlVariantId === undefined,
      );
      const summary = summaries[metricId];
      if (analysed.some(({ isPlain }) => isPlain) || summary?.mean === undefined) return analysed.map(toRow);
      const mean = {
        analysisStatus: 'completed',
        metricId,
        variantId,
        estimate: summary.mean,
        coverage: summary.coverage,
      } as const;
      const isQuantile = metrics.some((metric) => metric.metricId === metricId && metric.quantile);
      return [
        { ...describe(plan, report, mean, isQuantile ? ' (mean)' : ''), isDeciding: false },
        ...analysed.map(toRow),
      ];
    });
    const rows = [
      ...scores,
      ...own.filter(({ controlVariantId }) => controlVariantId !== undefined).map(toRow),
    ];
    const isLowerBetter = metrics.some(
      (metric) => metric.metricId === metricId && metric.direction === 'lower-is-better',
    );
    return rows.length > 0 ? [{ metricId, name: nameOf(plan, metricId), isLowerBetter, rows }] : [];
  });
}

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
