import type { Contract } from '../../../schemas/contract.js';
import { refuse } from '../../../schemas/errors.js';
import type { Sampling, SeedCoupling } from '../../../schemas/experiment.js';
import type { Plan } from '../../../schemas/plan.js';
import { serviceKey } from '../../../schemas/service.js';
import { assertKnown, assertUnique, refuseCapability } from './checks.js';
import { unitKeyOf } from './design-builder.js';
import type { SealedVariant } from './variants.js';

const SAMPLING = ['experiment', 'sampling'];

export function sealExperiment(
  declared: Contract['experiment'],
  variants: readonly SealedVariant[],
  hasClusters: boolean,
): Plan['experiment'] {
  const solo = variants.length === 1;
  const {
    seed = 'evalmesh',
    trials = 1,
    repeatedRows,
    sampling: written = { samplingKind: solo ? 'solo' : 'paired' },
    scheduling = { schedulingKind: solo ? 'sequential' : 'interleaved' },
  } = declared ?? {};
  const sampling: Sampling =
    hasClusters && written.samplingKind !== 'independent'
      ? { clusterKey: '/analysis/cluster', ...written }
      : written;
  if (solo !== (sampling.samplingKind === 'solo')) {
    refuse(
      [...SAMPLING, 'samplingKind'],
      solo ? 'needs two or more variants; use "solo"' : 'is for one variant; use "paired" or "independent"',
    );
  }
  if (repeatedRows === 'one-unit' && (sampling.samplingKind === 'independent' || unitKeyOf(sampling))) {
    refuse(
      ['experiment', 'repeatedRows'],
      'cannot group rows in an independent design, or beside a clusterKey or pairingKey; remove the repeats, or give them the same key',
    );
  }
  const shuffled = scheduling.schedulingKind === 'randomized-block';
  const smallestBlock = sampling.samplingKind === 'paired' ? variants.length : 1;
  if (shuffled ? (scheduling.blockSize ?? 0) < smallestBlock : scheduling.blockSize !== undefined) {
    refuse(
      ['experiment', 'scheduling', 'blockSize'],
      shuffled
        ? `must be at least ${smallestBlock}, to hold a whole block`
        : 'is only for "randomized-block"; remove it',
    );
  }
  return {
    seed,
    trials,
    repeatedRows,
    scheduling,
    sampling: { ...sealSampling(sampling, variants), seedCoupling: sealCoupling(sampling, variants) },
  };
}

function sealSampling(sampling: Sampling, variants: readonly SealedVariant[]): Sampling {
  if (sampling.samplingKind === 'solo') return sampling;
  if (sampling.samplingKind === 'paired') return { pairingKey: '/sampleId', ...sampling };
  const variantIds = variants.map(({ variantId }) => variantId);
  const allocated = sampling.allocations.map(({ variantId }) => variantId);
  const pathOf = (index: number) => [...SAMPLING, 'allocations', index, 'variantId'];
  assertUnique(allocated, pathOf);
  for (const [index, variantId] of allocated.entries())
    assertKnown(variantId, variantIds, 'variant', pathOf(index));
  if (allocated.length < variantIds.length) refuse([...SAMPLING, 'allocations'], 'must name every variant');
  return { minimumSamplesPerVariant: 2, minimumSamplesPerVariantPerStratum: 1, ...sampling };
}

function sealCoupling(
  { samplingKind, seedCoupling }: Sampling,
  variants: readonly SealedVariant[],
): SeedCoupling {
  const descriptors = variants.map(({ runtime }) => runtime.descriptor);
  const unseeded = descriptors.find(
    ({ capabilities: can = {} }) =>
      can.determinism !== 'deterministic' && (can.seedControl ?? 'unsupported') === 'unsupported',
  );
  const seeded = descriptors.find(({ capabilities }) => capabilities?.seedControl === 'required');
  const strongest = samplingKind === 'paired' ? 'shared-within-block' : 'independent-by-target';
  const coupling = seedCoupling ?? (unseeded ? 'uncontrolled' : strongest);
  const path = [...SAMPLING, 'seedCoupling'];
  if (coupling === 'shared-within-block' && strongest !== coupling)
    refuse(path, 'is only for a paired design; use "independent-by-target"');
  if (coupling !== 'uncontrolled' && unseeded) {
    refuseCapability(
      path,
      `${serviceKey(unseeded)} declares neither determinism nor seed control; use "uncontrolled"`,
    );
  }
  if (coupling === 'uncontrolled' && seeded) {
    refuseCapability(
      path,
      `${serviceKey(seeded)} requires a seed, so every executor must be deterministic or take one, and seeds must be coupled`,
    );
  }
  return coupling;
}
