// Three or more variants side by side: quality, cost and latency.

import type { Plan } from '../../../schemas/plan.js';
import type { AnalysisResult, Report } from '../../../schemas/report.js';
import { must } from '../../core/plan/checks.js';
import { measuresOf, rangeOf } from '../../core/plan/metrics.js';
import { chooseMetric, type ScoreMetric, scoreMetrics } from './metrics.js';
import { droppedAfter, plannedVariants } from './variants.js';

type Variant = Report['variants'][number];

/** What a quantity can be, given what is unknown. It is signed so that more is better. */
interface Merit {
  least: number;
  most: number;
}

export interface RankedVariant {
  /** Equal for variants that tie. Absent for one that was scored on fewer rows than the others, or on none. */
  rank?: number;
  variantId: string;
  /** On quality, cost and latency together. `unknown` where it depends on what was not measured. */
  standing: 'unbeaten' | 'beaten' | 'unknown';
  estimate?: number;
  lower?: number;
  upper?: number;
  /** Trials without a whole score. */
  unscored: number;
  /** Failed calls are paid for by those that succeeded. */
  costPerOutput?: { amount: number; currency: string; isLowerBound: boolean };
  medianLatencyMs?: number;
  droppedAfter?: number;
}

export interface Ranking {
  metricId: string;
  /** The best first. */
  variants: RankedVariant[];
}

const UNKNOWN: Merit = { least: -Infinity, most: Infinity };

/** A preference is only ever against the first variant, so it ranks nothing. */
export function rankable(plan: Plan): ScoreMetric[] {
  const ratios = measuresOf(plan).flatMap((metric) =>
    metric.ratio ? { ...metric, direction: must(metric.direction) } : [],
  );
  return [...scoreMetrics(plan).filter(({ pairwise }) => !pairwise), ...ratios];
}

/** Undefined for fewer than three variants, and for a run that did not complete or scored nothing. */
export function rankVariants(plan: Plan, report: Report): Ranking | undefined {
  const variants = plannedVariants(report);
  if (variants.length < 3 || report.status.runStatus !== 'completed') return undefined;
  const deciding =
    report.analyses[report.decision?.analysisId ?? '']?.metricId ?? chooseMetric({ plan, report })?.metricId;
  const first = rankable(plan).find(({ metricId }) => metricId === deciding);
  const efforts = plan.evaluators.flatMap(({ spec, metrics }) =>
    spec.evaluatorKind === 'measure' ? metrics : [],
  );
  const isEffort = (own?: ScoreMetric) => Number(efforts.some(({ metricId }) => metricId === own?.metricId));
  // Time and cost have columns of their own, so they stand for quality only where nothing else is scored.
  const metric = [first, ...rankable(plan)]
    .sort((a, b) => isEffort(a) - isEffort(b))
    .find(
      (each) => each && variants.some((variant) => resultOf(report, each, variant).estimate !== undefined),
    );
  if (!metric) return undefined;

  const { countedUnits = Infinity } = report.bundles.execution.sequential ?? {};
  const areCostsAlike =
    !report.reuse?.pricesDiffer &&
    new Set(variants.flatMap(({ usage }) => Object.keys(usage.providerCost ?? {}))).size === 1;
  const entries = variants.map((variant) => {
    const { variantId, latencyMs } = variant;
    const result = resultOf(report, metric, variant);
    const { estimate, lower, upper } = result;
    const [cost, dropped] = [costOf(variant), droppedAfter(report, variantId)];
    const isShort = (dropped ?? Infinity) < countedUnits;
    const unscored = unscoredOf(result);
    return {
      row: {
        variantId,
        estimate,
        lower,
        upper,
        unscored,
        costPerOutput: cost,
        medianLatencyMs: latencyMs?.p50,
        droppedAfter: dropped,
      },
      isWinner: variantId === report.decision?.winner,
      isRanked: !isShort && estimate !== undefined,
      quality: qualityOf(plan, metric, result, isShort),
      others: [areCostsAlike ? costMerit(cost) : UNKNOWN, latencyMerit(variant)],
    };
  });
  type Entry = (typeof entries)[number];

  const sign = metric.direction === 'lower-is-better' ? -1 : 1;
  const keysOf = ({ row, isWinner, isRanked, quality }: Entry) =>
    isRanked ? [isWinner ? 2 : 1, quality.least, sign * must(row.estimate)] : [0, row.droppedAfter ?? 0, 0];
  const order = (a: Entry, b: Entry) => firstLead(keysOf(b), keysOf(a));
  /** Whether `a` at one end of its merits is no worse than `b` at the other, and better in something. */
  function beats(a: Entry, b: Entry, end: keyof Merit): boolean {
    const lead = (own: Merit, other: Merit) => compare(own[end], other[end === 'least' ? 'most' : 'least']);
    // The race has settled quality between its winner and those that it dropped.
    const settled = Number(a.isWinner && !b.isRanked) - Number(b.isWinner && !a.isRanked);
    const leads = [
      settled || lead(a.quality, b.quality),
      ...a.others.map((own, at) => lead(own, must(b.others[at]))),
    ];
    return a !== b && !leads.includes(-1) && leads.includes(1);
  }
  return {
    metricId: metric.metricId,
    variants: entries.sort(order).map((entry) => ({
      rank: entry.isRanked ? 1 + entries.findIndex((other) => order(other, entry) === 0) : undefined,
      ...entry.row,
      standing: entries.some((rival) => beats(rival, entry, 'least'))
        ? 'beaten'
        : entries.some((rival) => beats(rival, entry, 'most'))
          ? 'unknown'
          : 'unbeaten',
    })),
  };
}

/** The variant's analysis over all the samples, or else its plain mean. */
export function resultOf(
  { analyses, labels }: Report,
  { metricId, quantile }: ScoreMetric,
  variant: Variant,
): AnalysisResult {
  const { variantId } = variant;
  const summary = variant.metrics[metricId];
  const analysed = Object.values(analyses).find(
    (result) =>
      result.metricId === metricId &&
      result.variantId === variantId &&
      result.controlVariantId === undefined &&
      result.confidenceLevel !== undefined &&
      result.coverage?.planned === (summary?.coverage ?? variant.coverage).planned,
  );
  const estimate = quantile === undefined && labels?.metricId !== metricId ? summary?.mean : undefined;
  return analysed ?? { analysisStatus: 'completed', metricId, estimate, coverage: summary?.coverage };
}

function unscoredOf({ coverage: rows }: AnalysisResult): number {
  return rows ? rows.planned - rows.notApplicable - rows.observed + rows.partial : 0;
}

/** The estimate with every missing score at its worst and at its best. On fewer rows, only its interval is known. */
function qualityOf(plan: Plan, metric: ScoreMetric, result: AnalysisResult, isShort: boolean): Merit {
  const { min, max } = rangeOf(metric);
  const signed = (lower: number, upper: number): Merit =>
    metric.direction === 'lower-is-better' ? { least: -upper, most: -lower } : { least: lower, most: upper };
  const { estimate, worstCase, coverage, plannedUnitCount } = result;
  const unscored = unscoredOf(result);
  if (
    isShort ||
    estimate === undefined ||
    !coverage ||
    (unscored > 0 && (metric.quantile || metric.ratio || metric.reducer))
  )
    return signed(worstCase?.lower ?? min, worstCase?.upper ?? max);
  if (unscored === 0) return signed(estimate, estimate);

  const { trials } = plan.experiment;
  const rows = coverage.planned - coverage.notApplicable;
  const share = unscored / (plannedUnitCount ? plannedUnitCount * trials : rows);
  // Where a unit has several rows or parts, the estimate let the others stand in for a missing one, at any value.
  const isSingle = trials === 1 && plan.work.units === plan.dataset.sampleCount && coverage.partial === 0;
  return signed(
    Math.max(min, estimate - share * ((isSingle ? estimate : max) - min)),
    Math.min(max, estimate + share * (max - (isSingle ? estimate : min))),
  );
}

function costOf({
  usage: { attempts, providerCost = {} },
  coverage,
}: Variant): RankedVariant['costPerOutput'] {
  const [first] = Object.entries(providerCost);
  if (!first || coverage.succeeded === 0) return undefined;
  const [currency, { sum, reportedAttempts }] = first;
  // Rounded, because equal prices that were added up over different counts differ in their last bits.
  const amount = Number((sum / coverage.succeeded).toPrecision(9));
  return { amount, currency, isLowerBound: reportedAttempts < attempts };
}

function costMerit(cost: RankedVariant['costPerOutput']): Merit {
  return cost ? { least: cost.isLowerBound ? -Infinity : -cost.amount, most: -cost.amount } : UNKNOWN;
}

/** Had the failed calls been the slowest, the median would be a higher quantile of those that succeeded. */
function latencyMerit({ latencyMs, coverage: { succeeded, failed } }: Variant): Merit {
  if (!latencyMs || latencyMs.untimed) return UNKNOWN;
  const { p50, p95 } = latencyMs;
  const slowest = failed === 0 ? p50 : (succeeded + failed) / 2 <= 0.95 * succeeded ? p95 : Infinity;
  return { least: -slowest, most: -p50 };
}

const compare = (a: number, b: number) => Number(a > b) - Number(a < b);
const firstLead = (a: number[], b: number[]) =>
  a.map((key, at) => compare(key, must(b[at]))).find(Boolean) ?? 0;
