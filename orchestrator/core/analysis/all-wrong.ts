import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { metricsOf, worstOf } from '../plan/metrics.js';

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
        called.every(({ metrics }) => metrics[metric.metricId]?.mean === worst)
      );
    })
    .map(({ metricId }) => metricId);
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
