import { refuse } from '../../../schemas/errors.js';
import type { Sampling } from '../../../schemas/experiment.js';
import { createRandom, shuffle } from '../statistics/random.js';
import { must } from './checks.js';

const SAMPLING = ['experiment', 'sampling'];

/** Each sample's variant. Within each stratum: quotas by largest remainder, filled in a seeded order. */
export function assign(
  strata: number[][],
  sampling: Extract<Sampling, { samplingKind: 'independent' }>,
  variantIds: readonly string[],
  seed: string,
): Uint32Array {
  const assignment = new Uint32Array(strata.reduce((sum, samples) => sum + samples.length, 0));
  const random = createRandom(`${seed}/assignment`);
  const totalWeight = sampling.allocations.reduce((sum, { weight }) => sum + weight, 0);
  const arms = sampling.allocations.map(({ variantId, weight }) => ({
    variantId,
    share: weight / totalWeight,
    total: 0,
  }));
  const refuseShort = (field: string, variantId: string, count: number) =>
    refuse(
      [...SAMPLING, field],
      `is not met: variant "${variantId}" would get ${count}; add samples or change the weights`,
    );

  for (const samples of strata) {
    shuffle(samples, random);
    const quotas = arms.map((arm) => ({
      arm,
      count: Math.floor(arm.share * samples.length),
      remainder: (arm.share * samples.length) % 1,
    }));
    // Ties are broken at random, or the first variant would take every odd stratum's extra sample.
    shuffle(quotas, random);
    const spare = samples.length - quotas.reduce((sum, { count }) => sum + count, 0);
    for (const quota of quotas.toSorted((a, b) => b.remainder - a.remainder).slice(0, spare)) quota.count++;
    for (const { arm, count } of quotas) {
      if (count < must(sampling.minimumSamplesPerVariantPerStratum))
        refuseShort('minimumSamplesPerVariantPerStratum', arm.variantId, count);
      for (const sample of samples.splice(0, count)) assignment[sample] = variantIds.indexOf(arm.variantId);
      arm.total += count;
    }
  }
  for (const { variantId, total } of arms) {
    if (total < must(sampling.minimumSamplesPerVariant))
      refuseShort('minimumSamplesPerVariant', variantId, total);
  }
  return assignment;
}
