import type { Path } from '../../../schemas/errors.js';
import type { CohortFilter, Sample } from '../../../schemas/sample.js';
import { assertKnown, must } from './checks.js';

/** The indexes of each cohort's samples. */
export type Cohorts = ReadonlyMap<string, readonly number[]>;

export function checkCohortFilter(
  filter: CohortFilter | undefined,
  known: readonly string[],
  path: Path,
): void {
  for (const [field, cohortIds] of Object.entries(filter ?? {}))
    for (const cohortId of cohortIds)
      assertKnown(cohortId, known, 'cohort', [...path, 'cohortFilter', field]);
}

/** By sample: 1 if the filter lets it through. */
export function selectSamples(
  cohorts: Cohorts,
  sampleCount: number,
  { includeCohortIds, excludeCohortIds }: CohortFilter,
): Uint8Array {
  const included = new Uint8Array(sampleCount).fill(includeCohortIds ? 0 : 1);
  for (const cohortId of includeCohortIds ?? [])
    for (const sample of must(cohorts.get(cohortId))) included[sample] = 1;
  for (const cohortId of excludeCohortIds ?? [])
    for (const sample of must(cohorts.get(cohortId))) included[sample] = 0;
  return included;
}

export function passesFilter(
  { analysis }: Sample,
  { includeCohortIds, excludeCohortIds = [] }: CohortFilter,
): boolean {
  const isIn = (cohortIds: string[]) =>
    analysis?.memberships?.some(({ cohortId }) => cohortIds.includes(cohortId)) ?? false;
  return (!includeCohortIds || isIn(includeCohortIds)) && !isIn(excludeCohortIds);
}
