import type { Plan } from '../../schemas/plan.js';
import { measuresOf } from '../core/plan/metrics.js';

export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** "1 sample", "1,319 samples". */
export function countOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${ms < 10 ? ms.toFixed(1) : Math.round(ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** "3 days", "1 hour". */
export function formatAge(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return 'less than a minute';
  if (minutes < 60) return countOf(minutes, 'minute');
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? countOf(hours, 'hour') : countOf(Math.floor(hours / 24), 'day');
}

export interface MetricFormat {
  score(value: number): string;
  /** Signed. That of a rate is in points, which `unit` names. */
  difference(value: number): string;
  unit: string;
}

const findMetric = ({ evaluators }: Plan, metricId: string | undefined) =>
  measuresOf({ evaluators }).find((own) => own.metricId === metricId);

/** "latency (p95)", "cost (capped at 0.5)": what the metric's estimates are of, where that is not its plain mean. */
export function nameOf(plan: Plan, metricId = ''): string {
  return metricId + qualifierOf(plan, metricId);
}

/** What `nameOf` adds to the id. A summary, whose `method` is its statistic, is not of the metric's quantile. */
export function qualifierOf(plan: Plan, metricId: string | undefined, method?: string): string {
  const { quantile, cap, floor } = findMetric(plan, metricId) ?? {};
  const isOfQuantile = quantile !== undefined && (method ?? 'order-statistics') === 'order-statistics';
  const notes = [
    isOfQuantile && `p${Number((quantile * 100).toFixed(3))}`,
    cap !== undefined && `capped at ${cap}`,
    floor !== undefined && `at least ${floor}`,
  ].filter(Boolean);
  return notes.length > 0 ? ` (${notes.join(', ')})` : '';
}

/** Rates read as percentages, and other metrics in their own unit. */
export function formatOf(plan: Plan, metricId: string | undefined): MetricFormat {
  const metric = findMetric(plan, metricId);
  const signed = (text: (value: number) => string) => (value: number) => (value > 0 ? '+' : '') + text(value);
  if (metric?.valueType === 'boolean' || metric?.ratio || metric?.pairwise)
    return {
      score: (value) => `${formatPercent(value)}%`,
      difference: signed(formatPercent),
      unit: ' points',
    };
  return {
    score: formatNumber,
    difference: signed(formatNumber),
    unit: metric?.unit ? ` ${metric.unit}` : '',
  };
}

/** Never rounds to 0 or 100 what is neither: a verdict can hang on that. */
function formatPercent(share: number): string {
  // What rounding leaves of equal means is no difference.
  if (Math.abs(share) < 1e-12) return '0.0';
  for (let digits = 1; ; digits++) {
    const text = (share * 100).toFixed(digits);
    if (digits === 6 || Number.isInteger(share) || Number(text) % 100 !== 0) return text;
  }
}

function formatNumber(value: number): string {
  return value === 0
    ? '0'
    : Math.abs(value) >= 100
      ? value.toFixed(Math.abs(value) < 1000 ? 1 : 0)
      : value.toPrecision(3);
}

export function formatLevel(level = 0.95): string {
  return `${Number((level * 100).toFixed(3))}%`;
}

export function formatCost(amount: number, currency: string): string {
  return `${amount < 1 ? amount.toPrecision(2) : amount.toFixed(2)} ${currency}`;
}

/** For a number of the labelled metric that the labels do not correct. */
export const uncorrectedNote = ({ labels }: Plan, metricId: string | undefined): string =>
  labels && labels.metricId === metricId ? ' (judge alone)' : '';
