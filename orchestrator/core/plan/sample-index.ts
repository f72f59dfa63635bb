import type { Plan } from '../../../schemas/plan.js';
import type { Sample } from '../../../schemas/sample.js';
import type { Cohorts } from './cohorts.js';
import type { Design } from './design.js';
import { DesignBuilder } from './design-builder.js';
import { SampleNames } from './sample-names.js';

/** All that a run has to know of its samples without reading them again. */
export interface SampleIndex {
  design: Design;
  sampleIds: readonly string[];
  cohorts: Cohorts;
  names: SampleNames;
}

export class SampleIndexer {
  private readonly design: DesignBuilder;
  private readonly sampleIds: string[] = [];
  private readonly names = new SampleNames();
  private readonly cohorts: Map<string, number[]>;

  constructor({
    experiment,
    variants,
    dataset,
  }: Pick<Plan, 'experiment' | 'variants'> & {
    dataset: Pick<Plan['dataset'], 'sampleCount' | 'analysisCohorts'>;
  }) {
    this.design = new DesignBuilder(
      experiment,
      variants.map(({ variantId }) => variantId),
      dataset.sampleCount,
    );
    this.cohorts = new Map(dataset.analysisCohorts.map(({ cohortId }) => [cohortId, []]));
  }

  /** Takes each sample once, in order, and returns its unit. */
  add(sample: Sample): number {
    const index = this.sampleIds.push(sample.sampleId) - 1;
    if (sample.numbered) this.names.add(sample, index);
    for (const { cohortId } of sample.analysis?.memberships ?? []) this.cohorts.get(cohortId)?.push(index);
    return this.design.add(sample, index);
  }

  finish(): SampleIndex {
    const { sampleIds, cohorts, names } = this;
    names.close();
    return { design: this.design.build(), sampleIds, cohorts, names };
  }
}
