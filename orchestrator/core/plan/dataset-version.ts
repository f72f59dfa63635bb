import type { Plan } from '../../../schemas/plan.js';

/** Format 1 had it only among the annotations. */
export const datasetVersionOf = ({ dataset }: Pick<Plan, 'dataset'>): string =>
  dataset.version ?? String(dataset.annotations.version);
