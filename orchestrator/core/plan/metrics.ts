import { type Path, refuse } from '../../../schemas/errors.js';
import type { Metric } from '../../../schemas/metric.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Bounds } from '../statistics/estimate.js';

export function metricsOf(plan: Pick<Plan, 'evaluators'>): Metric[] {
  return plan.evaluators.flatMap(({ metrics }) => metrics);
}

export function isQuantitative({ valueType }: Metric): boolean {
  return valueType === 'numeric' || valueType === 'boolean';
}

export function boundsOf({ valueType, scale }: Metric): Bounds | undefined {
  if (valueType === 'boolean') return { min: 0, max: 1 };
  return scale?.min === undefined || scale.max === undefined ? undefined : { min: scale.min, max: scale.max };
}

export function checkMetric(metric: Metric, path: Path): void {
  const { metricId, direction, scale, valueType } = metric;
  if (isQuantitative(metric) !== (direction !== undefined)) {
    refuse(
      path,
      `the ${valueType} metric "${metricId}" ${direction ? 'cannot have a direction; remove it' : 'needs a direction; add "higher-is-better" or "lower-is-better"'}`,
    );
  }
  if (scale && valueType !== 'numeric')
    refuse(path, `the ${valueType} metric "${metricId}" cannot have a scale; remove it`);
  if ((scale?.min ?? -Infinity) >= (scale?.max ?? Infinity))
    refuse(path, `the scale of "${metricId}" is empty; its min must be below its max`);
}
