import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { derivationsOf, metricsOf, worstOf } from '../plan/metrics.js';
import { questionsOf } from './questions.js';

/** The metrics on which no variant ever rose above the worst score. The cause is more often the set-up than the systems. */
export function findAllWrong(plan: Plan, variants: Report['variants']): string[] {
  const called = variants.filter(({ coverage }) => coverage.planned > 0);
  return metricsOf(plan)
    .filter((metric) => {
      const worst = worstOf(metric);
      return (
        worst !== undefined &&
        // Readings at a cap have a reason of their own.
        worst !== metric.cap &&
        metric.reducer?.reducerKind !== 'pass-all-k' &&
        called.every(({ metrics }) => isAbout(metrics[metric.metricId]?.mean, worst))
      );
    })
    .map(({ metricId }) => metricId);
}

/** A mean of equal values can be off by a rounding. */
const isAbout = (mean: number | undefined, value: number) =>
  mean !== undefined && Math.abs(mean - value) <= 1e-9 * Math.abs(value);

/** Those metrics, and all that are worked out from one of them. No gate passes on these. */
export function findVacuous(plan: Plan, variants: Report['variants']): string[] {
  const sources = [
    ...derivationsOf(plan.evaluators),
    ...questionsOf(plan).flatMap(({ metricId, components = [] }) =>
      components.map(({ metric }) => ({ metricId, sourceMetricId: metric.metricId })),
    ),
  ];
  const found = new Set(findAllWrong(plan, variants));
  for (const { metricId, sourceMetricId } of sources) if (found.has(sourceMetricId)) found.add(metricId);
  return [...found];
}

/** Whether over half of a variant's readings are at the cap, where any further loss goes unseen. */
export function isMostlyCapped(
  variants: Report['variants'],
  variantId: string | undefined,
  metricId = '',
): boolean {
  const summary = variants.find((variant) => variant.variantId === variantId)?.metrics[metricId];
  return summary !== undefined && (summary.capped ?? 0) > summary.coverage.observed / 2;
}
