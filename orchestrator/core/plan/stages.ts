import { digestJson } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { StagePolicy } from '../../../schemas/policy.js';

type InputDigests = Pick<
  Plan['digests'],
  'datasetDigest' | 'executionInputDigest' | 'evaluationInputDigest' | 'analysisInputDigest'
>;
type Draft = Omit<Plan, 'digests'> & { digests: InputDigests };

export const STAGES = ['execution', 'evaluation', 'analysis', 'decision'] as const;
export type PlanStage = (typeof STAGES)[number];

/**
 * What can change each stage's results, laid out as in the contract.
 * Limits that only pace or cut short a run are left out.
 */
export function stageInputs(plan: Draft): Record<PlanStage, object> {
  const { dataset, digests, policy, experiment } = plan;
  const { output, trace, evaluatorEvidence, maximumClassification } = policy.evidence;
  const attempts = ({ timeoutMs, retry: { maxAttempts, retryableErrorCodes } }: StagePolicy) => ({
    timeoutMs,
    retry: { maxAttempts, retryableErrorCodes },
  });
  return {
    execution: {
      dataset: { datasetId: dataset.datasetId, samples: { input: digests.executionInputDigest } },
      variants: plan.variants,
      simulatedUser: plan.simulatedUser,
      partial: plan.partial,
      experiment: { ...experiment, scheduling: undefined },
      policy: { execution: attempts(policy.execution), evidence: { output, trace, maximumClassification } },
    },
    evaluation: {
      dataset: {
        samples: {
          expected: digests.evaluationInputDigest,
          analysis: filtersOnCohorts(plan) ? digests.analysisInputDigest : undefined,
        },
      },
      evaluators: plan.evaluators.map(({ scorerVersion, ...evaluator }) => ({
        ...evaluator,
        scorerVersion: scorerVersion === 1 ? undefined : scorerVersion,
      })),
      policy: { evaluation: attempts(policy.evaluation), evidence: { evaluatorEvidence } },
    },
    analysis: {
      dataset: {
        analysisCohorts: dataset.analysisCohorts,
        samples: { analysis: digests.analysisInputDigest },
      },
      comparisons: plan.comparisons,
      analyses: plan.analyses,
      labels: plan.labels,
      decision: { stopping: isSequential(plan) ? 'sequential' : 'fixed' },
    },
    decision: { decision: plan.decision },
  };
}

/** Each stage's digest takes in the one before it. */
export function withStageDigests(plan: Draft): Plan {
  const inputs = stageInputs(plan);
  const executionPlanDigest = digestJson(inputs.execution);
  const evaluationPlanDigest = digestJson({ ...inputs.evaluation, executionPlanDigest });
  const analysisPlanDigest = digestJson({ ...inputs.analysis, evaluationPlanDigest });
  const decisionPlanDigest = digestJson({ ...inputs.decision, analysisPlanDigest });
  return {
    ...plan,
    digests: {
      ...plan.digests,
      executionPlanDigest,
      evaluationPlanDigest,
      analysisPlanDigest,
      decisionPlanDigest,
    },
  };
}

export function filtersOnCohorts({ evaluators }: Pick<Plan, 'evaluators'>): boolean {
  return evaluators.some(({ spec }) => spec.cohortFilter);
}

export function isSequential({ decision }: Pick<Plan, 'decision'>): boolean {
  return decision !== undefined && 'stopping' in decision && decision.stopping === 'sequential';
}
