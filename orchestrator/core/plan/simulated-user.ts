import type { Judge } from '../../../schemas/calls.js';
import type { Contract } from '../../../schemas/contract.js';
import { refuse } from '../../../schemas/errors.js';
import { digestJson, isObject } from '../../../schemas/json.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Sample } from '../../../schemas/sample.js';
import { isKept } from '../calls/capture.js';
import { asInput, USER_TEMPLATE } from '../conversation/messages.js';
import type { ResolveService, Runtime } from '../ports.js';
import { must } from './checks.js';
import { replacesInput } from './prompt.js';
import { checkConfig, sealReference } from './references.js';
import { controlsOf } from './variants.js';

const PATH = ['simulatedUser', 'judge'];

export const resolveUser = (
  { simulatedUser }: Pick<Contract, 'simulatedUser'>,
  resolve: ResolveService,
): Judge | undefined => simulatedUser && resolve('judge', simulatedUser.judge, PATH);

export async function sealUser(
  {
    simulatedUser: spec,
    evaluators = [],
    variants,
    policy,
  }: Pick<Contract, 'simulatedUser' | 'evaluators'> & Pick<Plan, 'variants' | 'policy'>,
  service: Judge | undefined,
  runtime: Runtime,
): Promise<Plan['simulatedUser']> {
  if (!spec) return undefined;
  for (const [index, variant] of variants.entries()) {
    if (variant.recorded)
      refuse(['variants', index, 'recorded'], 'cannot answer a simulated user; give it an executor');
    if (replacesInput(variant))
      refuse(
        ['variants', index, 'artifact', 'content'],
        'holds {{input}}, which only the simulated user may know; put what the system knows in executionContext',
      );
  }
  for (const [index, evaluator] of evaluators.entries()) {
    if ('actualPointer' in evaluator && evaluator.actualPointer)
      refuse(['evaluators', index, 'actualPointer'], 'would find nothing in a conversation; remove it');
  }
  const { output, evaluatorEvidence, maximumClassification } = policy.evidence;
  if (!isKept(output) || !isKept(evaluatorEvidence) || maximumClassification !== 'gold')
    refuse(['policy', 'evidence'], 'would discard turns that a conversation is resumed from; remove it');
  const identity = sealReference('judge', must(service), spec.judge, PATH);
  await checkConfig(identity, must(spec.judge.config), PATH, runtime);
  return { ...spec, maxTurns: spec.maxTurns ?? 8, promptHash: USER_TEMPLATE.promptHash, runtime: identity };
}

/** A difference between two users would pass for one between the systems. */
export function checkSameUser(user: Plan['simulatedUser'], baseline: Plan, runId: string): void {
  if (digestJson(user ?? null) !== digestJson(baseline.simulatedUser ?? null))
    refuse(['simulatedUser'], `differs from that of the baseline ${runId}; record a baseline with this one`);
}

/** Refuses a sample that sets no scene. Returns it as an executor will be sent it, for the usual checks. */
export function checkScene(sample: Sample, index: number, variants: Plan['variants']): Sample {
  const { input } = sample;
  const path = ['dataset', 'samples', index];
  const { goal, opening = '' } = isObject(input) ? input : { goal: input };
  if (typeof goal !== 'string' || !goal.trim())
    refuse([...path, 'input'], 'needs a "goal" as text, for the simulated user; add one');
  if (typeof opening !== 'string' && opening !== null)
    refuse([...path, 'input', 'opening'], "must be the user's first message as text, or empty");
  if (variants.some((variant) => controlsOf(variant, sample)?.workspace))
    refuse(path, 'has a workspace, which would be made anew at each turn of a conversation; remove it');
  return { ...sample, input: asInput([{ role: 'user', content: 'Hello' }]) };
}
