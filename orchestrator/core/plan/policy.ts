import { refuse } from '../../../schemas/errors.js';
import type {
  MeasurementEventDeliveryInput,
  Policy,
  SealedPolicy,
  StagePolicy,
} from '../../../schemas/policy.js';
import type { Stage } from '../../../schemas/record.js';

export const STAGE_DEFAULTS: StagePolicy = {
  maxConcurrency: 32,
  timeoutMs: 300_000,
  retry: { maxAttempts: 1, retryableErrorCodes: [], backoff: { backoffKind: 'none' } },
  maxUnavailableMs: 30_000,
  maxRateLimitedMs: 300_000,
};

export function sealPolicy(policy: Policy = {}): SealedPolicy {
  for (const [stage, mode] of Object.entries(policy.cache ?? {})) {
    if (mode !== 'disabled') {
      refuse(
        ['policy', 'cache', stage],
        'there is no result cache; remove this, and reuse an earlier run with --from RUN_ID',
      );
    }
  }
  return {
    execution: sealStage(policy, 'execution'),
    evaluation: sealStage(policy, 'evaluation'),
    failure: policy.failure ?? { failureMode: 'continue' },
    budget: sealBudget(policy.budget ?? {}),
    evidence: {
      output: 'full',
      trace: 'full',
      evaluatorEvidence: 'full',
      maximumClassification: 'gold',
      ...policy.evidence,
    },
    eventDelivery: sealDelivery(policy.eventDelivery ?? {}),
  };
}

function sealStage(policy: Policy, stage: Stage): StagePolicy {
  const sealed = { ...STAGE_DEFAULTS, ...policy[stage] };
  const { maxAttempts, retryableErrorCodes, backoff } = sealed.retry;
  const path = ['policy', stage, 'retry'];
  if (maxAttempts > 1 && retryableErrorCodes.length === 0) {
    refuse(
      [...path, 'retryableErrorCodes'],
      'is empty, so nothing would be retried; list codes such as timeout and transport-error',
    );
  }
  if (backoff.backoffKind === 'exponential' && (backoff.maxDelayMs ?? Infinity) < backoff.initialDelayMs) {
    refuse([...path, 'backoff', 'maxDelayMs'], 'is below initialDelayMs; raise it');
  }
  return {
    ...sealed,
    retry: { maxAttempts, backoff, retryableErrorCodes: [...new Set(retryableErrorCodes)].sort() },
  };
}

function sealBudget(budget: SealedPolicy['budget']): SealedPolicy['budget'] {
  const scopes = [budget.run, budget.execution, budget.evaluation, budget.coordinate, budget.attempt];
  const currencies = new Set(scopes.flatMap((scope) => scope?.maxProviderCost?.currency ?? []));
  if (currencies.size > 1)
    refuse(['policy', 'budget'], `mixes ${[...currencies].join(' and ')}; use one currency`);
  return { onUnreportedProviderCost: currencies.size > 0 ? 'fail-run' : 'mark-unverifiable', ...budget };
}

function sealDelivery(declared: MeasurementEventDeliveryInput): SealedPolicy['eventDelivery'] {
  const { writerMode = 'disabled', progressGranularity = 'per-batch' } = declared;
  const usual = writerMode === 'required' ? 'fail-run' : 'ignore';
  const { writerFailureMode = usual } = declared;
  if (writerMode !== 'optional' && writerFailureMode !== usual) {
    refuse(
      ['policy', 'eventDelivery', 'writerFailureMode'],
      `must be "${usual}" when writerMode is "${writerMode}"`,
    );
  }
  return { writerMode, writerFailureMode, progressGranularity };
}
