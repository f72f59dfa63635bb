import { refuse } from '../../../schemas/errors.js';
import { digestJson } from '../../../schemas/json.js';
import type { Selection } from '../../../schemas/plan.js';
import type { Sample } from '../../../schemas/sample.js';
import { assertKnown } from './checks.js';
import { passesFilter } from './cohorts.js';
import type { SampleName } from './sample-names.js';
import { shorten } from './sample-names.js';

/** Works out which trials a partial run leaves out. */
export class Selector {
  /** The samples in the chosen cohorts, each with its place in the seed's draw. */
  private readonly candidates: { sample: number; draw: number }[] = [];

  constructor(
    private readonly selection: Selection,
    private readonly seed: string,
  ) {}

  /** The draw depends on the sample alone, so that an edit elsewhere changes the subset as little as it can. */
  add(sample: Sample, index: number, { name }: SampleName): void {
    if (passesFilter(sample, { includeCohortIds: this.selection.cohortIds }))
      this.candidates.push({ sample: index, draw: shorten(digestJson([this.seed, name])) });
  }

  /** By sample and then variant: 1 where there is no trial. */
  finish(sampleCount: number, variantIds: readonly string[]): Uint8Array {
    const { limit, variantIds: chosen = variantIds } = this.selection;
    if (this.candidates.length === 0)
      refuse(['partial', 'cohortIds'], 'has no sample; choose another cohort');
    const skipped = new Uint8Array(sampleCount * variantIds.length).fill(1);
    const row = variantIds.map((variantId) => Number(!chosen.includes(variantId)));
    for (const { sample } of this.candidates.sort((a, b) => a.draw - b.draw).slice(0, limit))
      skipped.set(row, sample * row.length);
    return skipped;
  }
}

export function checkSelection(
  { cohortIds = [], variantIds = [] }: Selection,
  known: { cohortIds: string[]; variantIds: string[] },
): void {
  for (const cohortId of cohortIds)
    assertKnown(cohortId, known.cohortIds, 'cohort', ['partial', 'cohortIds']);
  for (const variantId of variantIds)
    assertKnown(variantId, known.variantIds, 'variant', ['partial', 'variantIds']);
}
