import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { metricsOf } from '../plan/metrics.js';

/** The metrics on which no variant was ever right. The cause is more often the set-up than the systems. */
export function findAllWrong(plan: Plan, variants: Report['variants']): string[] {
  return metricsOf(plan)
    .filter(({ valueType, direction }) => valueType === 'boolean' && direction === 'higher-is-better')
    .map(({ metricId }) => metricId)
    .filter((metricId) => variants.every(({ metrics }) => metrics[metricId]?.mean === 0));
}
