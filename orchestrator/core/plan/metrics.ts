import { type Path, refuse } from '../../../schemas/errors.js';
import type { Metric, SealedMetric } from '../../../schemas/metric.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Bounds } from '../statistics/estimate.js';

/** Those of which each trial has a value. */
export function metricsOf(plan: Pick<Plan, 'evaluators'>): SealedMetric[] {
  return plan.evaluators.flatMap(({ metrics }) => metrics);
}

/** All that can be analysed: those, and the ratios. */
export function measuresOf(plan: Pick<Plan, 'evaluators'>): SealedMetric[] {
  return plan.evaluators.flatMap(({ metrics, ratios = [] }) => [...metrics, ...ratios]);
}

/** The metrics that are worked out from another. */
export function derivationsOf(evaluators: Plan['evaluators']) {
  return evaluators.flatMap(({ spec, ratios = [] }) => [
    ...('sourceMetricId' in spec ? [spec] : []),
    ...ratios.flatMap(({ metricId, ratio }) => (ratio ? { metricId, ...ratio } : [])),
  ]);
}

export function isQuantitative({ valueType }: Metric): boolean {
  return valueType === 'numeric' || valueType === 'boolean';
}

/** What a value can be. Either end may be infinite. */
export function rangeOf({ valueType, scale, floor, cap }: Metric): Bounds {
  if (valueType === 'boolean') return { min: 0, max: 1 };
  return {
    min: Math.max(floor ?? -Infinity, scale?.min ?? -Infinity),
    max: Math.min(cap ?? Infinity, scale?.max ?? Infinity),
  };
}

export function boundsOf(metric: Metric): Bounds | undefined {
  const range = rangeOf(metric);
  return range.min > -Infinity && range.max < Infinity ? range : undefined;
}

/** Undefined where the scale has no end on its worse side. */
export function worstOf(metric: Metric): number | undefined {
  const worst = metric.direction && rangeOf(metric)[metric.direction === 'higher-is-better' ? 'min' : 'max'];
  return Number.isFinite(worst) ? worst : undefined;
}

export function checkMetric(metric: Metric, path: Path): void {
  const { metricId, direction, valueType } = metric;
  if (isQuantitative(metric) !== (direction !== undefined)) {
    refuse(
      path,
      `the ${valueType} metric "${metricId}" ${direction ? 'cannot have a direction; remove it' : 'needs a direction; add "higher-is-better" or "lower-is-better"'}`,
    );
  }
  for (const field of ['scale', 'cap', 'floor', 'quantile'] as const) {
    if (metric[field] !== undefined && valueType !== 'numeric')
      refuse(path, `the ${valueType} metric "${metricId}" cannot have a ${field}; remove it`);
  }
  if (metric.quantile && (metric.cap ?? metric.floor) !== undefined)
    refuse(
      path,
      `"${metricId}" has a quantile, which needs no cap or floor and could be hidden by one; keep one of the two`,
    );
  const { min, max } = rangeOf(metric);
  if (min >= max)
    refuse(path, `the scale of "${metricId}" is empty; its min or floor must be below its max or cap`);
}
