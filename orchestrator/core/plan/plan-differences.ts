import { differingPaths } from '../../../schemas/differences.js';
import type { Plan, RuntimeIdentity } from '../../../schemas/plan.js';
import { isSameInFormat1 } from '../reuse/format-1.js';
import { datasetVersionOf } from './dataset-version.js';
import { runtimesOf } from './runtimes.js';
import { stageInputs } from './stages.js';

/** Where today's plan differs from a stored one, leaving aside its sources and what an upgrade alone changes. */
export function planDifferences(stored: Plan, today: Plan): string[] {
  const [left, right] = [stored, today].map((plan) => {
    const current = stored.format ? plan : asInFormat1(plan, stored);
    const evaluators = current.evaluators.map((evaluator) => ({ ...evaluator, scorerVersion: undefined }));
    return { ...current, evaluators, reuse: undefined, labelSources: undefined };
  }) as [Plan, Plan];
  const declared = differingPaths({ ...left, digests: undefined }, { ...right, digests: undefined });
  if (declared.length > 0) return declared;
  const samples = differingPaths(stageInputs(left), stageInputs(right));
  return samples.length > 0 || !stored.format || stored.digests.datasetDigest === today.digests.datasetDigest
    ? samples
    : ['dataset.samples'];
}

/** Without what format 2 added to a plan. */
export function asInFormat1(plan: Plan, stored: Plan): Plan {
  const asStored = (runtime: RuntimeIdentity) =>
    runtimesOf(stored).find(
      ({ descriptor, configDigest }) =>
        configDigest === runtime.configDigest && isSameInFormat1(descriptor, runtime.descriptor),
    ) ?? runtime;
  const { dataset, policy, variants, evaluators } = plan;
  return {
    ...plan,
    format: undefined,
    // The digest of the whole file also covers the mark on a numbered row.
    dataset: {
      ...dataset,
      version: undefined,
      annotations: { ...dataset.annotations, version: datasetVersionOf(plan), contentDigest: null },
    },
    policy: { ...policy, budget: { ...policy.budget, onUnreportedProviderCost: undefined } },
    variants: variants.map((variant) => ({ ...variant, runtime: asStored(variant.runtime) })),
    evaluators: evaluators.map((evaluator) => ({ ...evaluator, runtimes: evaluator.runtimes.map(asStored) })),
  };
}
