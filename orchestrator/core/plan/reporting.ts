import type { Plan, RuntimeIdentity } from '../../../schemas/plan.js';
import { serviceKey } from '../../../schemas/service.js';
import type { Scorer } from '../scoring/scorer.js';
import { calledVariants } from './baseline.js';
import { refuseCapability } from './checks.js';
import { scoringRuntimesOf } from './runtimes.js';

const REPORTED = { providerCost: 'cost', usage: 'token counts' } as const;

/** Refuses a limit or a score that rests on what a service has said that it never reports. */
export function checkReporting(
  plan: Pick<Plan, 'variants' | 'simulatedUser' | 'evaluators' | 'policy'> & { baseline?: object },
  scorers: readonly Scorer[],
): void {
  const { variants, policy } = plan;
  const called = calledVariants(plan).map(({ runtime }) => runtime);
  const executors = variants.map(({ runtime }) => runtime);
  const scoring = scoringRuntimesOf(plan);
  const silent = (runtimes: RuntimeIdentity[], part: keyof typeof REPORTED) =>
    runtimes.find(({ descriptor }) => descriptor.capabilities?.[part] === 'unsupported')?.descriptor;

  for (const scope of ['run', 'execution', 'evaluation', 'coordinate', 'attempt'] as const) {
    const limited = [...(scope === 'evaluation' ? [] : called), ...(scope === 'execution' ? [] : scoring)];
    const service = policy.budget[scope]?.maxProviderCost && silent(limited, 'providerCost');
    if (service) {
      refuseCapability(
        ['policy', 'budget', scope, 'maxProviderCost'],
        `${serviceKey(service)} reports no cost, so this would never stop it; give the service its "prices", or limit "maxInvocations" instead`,
      );
    }
  }
  for (const part of ['providerCost', 'usage'] as const) {
    const reader = scorers.findIndex(({ reads }) => reads[part]);
    const service = reader >= 0 && silent(executors, part);
    if (service) {
      refuseCapability(
        ['evaluators', reader],
        `scores the ${REPORTED[part]}${part === 'providerCost' ? ' (as cost_max does)' : ''}, which ${serviceKey(service)} does not report; remove that, ${part === 'providerCost' ? 'give the service its "prices", ' : ''}or use an executor that does`,
      );
    }
  }
}
