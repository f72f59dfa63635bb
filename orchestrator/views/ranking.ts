// Three or more variants side by side: quality, cost and latency.

import type { Plan } from '../../schemas/plan.js';
import type { Report } from '../../schemas/report.js';
import { must } from '../core/plan/checks.js';
import { type RankedVariant, rankable, rankVariants, resultOf } from '../platform/results/ranking.js';
import { describeDrop } from './coverage.js';
import { INTERVAL_HEADING, viewResult } from './estimate.js';
import { countOf, formatCost, formatDuration, formatOf, nameOf } from './numbers.js';

/** The ranking as a table of text. A heading that starts with ">" is that of a column of numbers. */
export function viewRanking(plan: Plan, report: Report) {
  const ranking = rankVariants(plan, report);
  if (!ranking) return undefined;
  const metric = must(rankable(plan).find(({ metricId }) => metricId === ranking.metricId));
  const qualityOf = ({ variantId }: RankedVariant) =>
    viewResult(
      plan,
      resultOf(report, metric, must(report.variants.find((each) => each.variantId === variantId))),
    );
  const rows = ranking.variants.map((row) => {
    const { rank, variantId, standing, unscored, costPerOutput: cost, medianLatencyMs } = row;
    const { value, interval } = qualityOf(row);
    const notes = [
      variantId === report.decision?.winner && 'winner',
      standing === 'unbeaten' && standing,
      describeDrop(plan, report, variantId),
      unscored > 0 && `${countOf(unscored, 'score')} missing`,
    ];
    return [
      String(rank ?? '-'),
      variantId,
      value,
      interval,
      cost
        ? (cost.isLowerBound ? 'at least ' : '') + formatCost(1000 * cost.amount, cost.currency)
        : 'unknown',
      medianLatencyMs === undefined ? 'unknown' : formatDuration(medianLatencyMs),
      notes.filter(Boolean).join(', '),
    ];
  });
  const some = (test: (row: RankedVariant) => unknown) => ranking.variants.some(test);
  const legend = [
    'Unbeaten: no other variant did as well on quality, cost and latency together.',
    some(({ standing }) => standing === 'unknown') &&
      'Where that depends on an unknown figure, there is no mark.',
    some(({ unscored }) => unscored > 0) && 'For the rank, a missing score counts as the worst.',
    some((row) => row.droppedAfter && !row.rank) &&
      'A variant that was dropped early has fewer scores, and so no rank.',
  ];
  const quality =
    nameOf(plan, metric.metricId) + (metric.direction === 'lower-is-better' ? ' (lower is better)' : '');
  return {
    headings: [
      '>Rank',
      'Variant',
      `>${quality}`,
      INTERVAL_HEADING,
      '>Cost of 1,000 outputs',
      '>Median latency',
      'Notes',
    ],
    rows,
    plot: plotRanking(ranking.variants, quality, formatOf(plan, metric.metricId).score),
    metricId: metric.metricId,
    legend: legend.filter((sentence) => sentence !== false),
  };
}

export type RankingPlot = NonNullable<ReturnType<typeof plotRanking>>;

/** Quality against cost, or against latency where fewer than two costs are known in one currency. */
function plotRanking(variants: RankedVariant[], quality: string, formatY: (value: number) => string) {
  const currencies = variants.flatMap(({ costPerOutput }) => costPerOutput?.currency ?? []);
  const isByCost = currencies.length > 1 && new Set(currencies).size === 1;
  const points = variants.flatMap((variant) => {
    const { estimate: y, costPerOutput: cost, medianLatencyMs } = variant;
    const x = isByCost ? cost && 1000 * cost.amount : medianLatencyMs;
    const isAtLeast = isByCost && cost?.isLowerBound === true;
    return x === undefined || y === undefined ? [] : [{ ...variant, x, y, isAtLeast }];
  });
  if (points.length < 2) return undefined;
  return {
    points,
    xLabel: isByCost ? `Cost of 1,000 outputs, in ${currencies[0]}` : 'Median latency, in ms',
    yLabel: quality,
    formatY,
    leftOut: variants
      .map(({ variantId }) => variantId)
      .filter((variantId) => !points.some((point) => point.variantId === variantId)),
  };
}
