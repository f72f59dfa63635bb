import type { Plan, RuntimeIdentity } from '../../../schemas/plan.js';
import type { Descriptor, ServiceKind, ServiceRef } from '../../../schemas/service.js';
import { serviceKey } from '../../../schemas/service.js';
import { calledVariants } from './baseline.js';

/** Every service that a plan names. */
export function runtimesOf(
  plan: Pick<Plan, 'variants' | 'simulatedUser' | 'evaluators' | 'baseline'>,
): RuntimeIdentity[] {
  return [
    ...calledVariants(plan).flatMap(({ runtime, recorded }) => (recorded ? [] : runtime)),
    ...scoringRuntimesOf(plan),
  ];
}

/** The services that measure, as against those that are measured. */
export function scoringRuntimesOf({
  evaluators,
  simulatedUser,
}: Pick<Plan, 'simulatedUser' | 'evaluators'>): RuntimeIdentity[] {
  return [
    ...evaluators.flatMap(({ runtimes }) => runtimes),
    ...(simulatedUser ? [simulatedUser.runtime] : []),
  ];
}

/** The service as the first of these plans that has it describes it. */
export function describedIn(
  plans: readonly Plan[],
  kind: ServiceKind,
  ref: ServiceRef,
): Descriptor | undefined {
  return plans
    .flatMap(runtimesOf)
    .find(({ serviceKind, descriptor }) => serviceKind === kind && serviceKey(descriptor) === serviceKey(ref))
    ?.descriptor;
}
