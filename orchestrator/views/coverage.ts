// Which variants and samples a run's numbers rest on.

import type { Plan } from '../../schemas/plan.js';
import type { Report } from '../../schemas/report.js';
import { droppedAfter, plannedVariants } from '../platform/results/variants.js';
import { countOf, formatCount } from './numbers.js';

export function unitOf({ experiment: { sampling, repeatedRows } }: Plan): string {
  if (repeatedRows === 'one-unit') return 'distinct sample';
  return 'clusterKey' in sampling && sampling.clusterKey !== undefined ? 'cluster' : 'sample';
}

/** "1,319 samples", or for a partial run "20 of 1,319 samples". */
export function describeSamples({ dataset, experiment, partial }: Plan, { variants }: Report): string {
  const all = countOf(dataset.sampleCount, 'sample');
  if (!partial) return all;
  const counts = variants.map(({ coverage }) => coverage.planned / experiment.trials);
  const isSplit = experiment.sampling.samplingKind === 'independent';
  const planned = isSplit ? counts.reduce((sum, count) => sum + count) : Math.max(...counts);
  return planned < dataset.sampleCount ? `${formatCount(planned)} of ${all}` : `all ${all}`;
}

/** Empty for a whole run. */
export function explainPartial(plan: Plan, report: Report): string[] {
  if (!plan.partial) return [];
  const { limit, cohortIds, variantIds } = plan.partial;
  const cohorts = cohortIds ? ` (in ${cohortIds.join(' or ')})` : '';
  const planned = plannedVariants(report).map(({ variantId }) => variantId);
  const flags = [limit && '--limit', cohortIds && '--cohort', variantIds && '--variant'].filter(Boolean);
  const only = planned.length < plan.variants.length ? 'only ' : '';
  return [
    `This is a partial run, so it has no verdict: ${describeSamples(plan, report)}${cohorts}, for ${only}${planned.join(', ')}.`,
    `To go on without repeating its calls, run it again with --from @latest and without ${flags.join(' or ')}.`,
  ];
}

/** "dropped after 41 samples". */
export function describeDrop(plan: Plan, report: Report, variantId: string): string | undefined {
  const units = droppedAfter(report, variantId);
  return units === undefined ? undefined : `dropped after ${countOf(units, unitOf(plan))}`;
}
