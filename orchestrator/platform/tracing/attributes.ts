// What spans say, under the GenAI semantic conventions. Nothing here is gold; gold.ts has the rest.
import type { Attributes } from '@opentelemetry/api';
import type { ExecuteCall, JudgeCall, Service, Usage } from '../../../schemas/calls.js';
import { isObject, type Json } from '../../../schemas/json.js';
import type { Observation } from '../../../schemas/record.js';
import type { Report } from '../../../schemas/report.js';
import { serviceKey } from '../../../schemas/service.js';
import type { TrialIds } from '../../core/calls/keys.js';
import type { CallIdentity } from '../../core/calls/operation.js';

export type Request = Partial<ExecuteCall & JudgeCall>;

export const trialAttributes = ({ sampleId, variantId, trialIndex }: TrialIds): Attributes => ({
  'evalmesh.sample.id': sampleId,
  'evalmesh.variant.id': variantId,
  'evalmesh.trial.index': trialIndex,
});

export const callAttributes = (
  { stage, callId, service }: CallIdentity,
  source: 'called' | 'reused' | 'supplied',
): Attributes => ({
  'evalmesh.call.source': source,
  'evalmesh.call.stage': stage,
  'evalmesh.call.id': callId,
  'evalmesh.service': source === 'supplied' ? undefined : serviceKey(service),
});

/** An executor is opaque: it is taken for a model if its config names one and it has no tools, else for an agent. */
export function describeOperation(
  { registryId, capabilities = {} }: Service,
  request: Request,
): { name: string; attributes: Attributes } {
  const name = registryId.replace(/^(executor|evaluator|judge):/, '');
  if ('bindings' in request) return { name: `evaluate ${name}`, attributes: {} };
  const configured = fieldOf(request.config, 'model');
  const model = request.model ?? (typeof configured === 'string' ? configured : undefined);
  const isAgent = 'input' in request && (!model || capabilities.workspace || capabilities.toolPolicy);
  return {
    name: isAgent ? `invoke_agent ${name}` : `chat ${model}`,
    attributes: {
      'gen_ai.operation.name': isAgent ? 'invoke_agent' : 'chat',
      'gen_ai.provider.name': name,
      'gen_ai.agent.name': isAgent ? name : undefined,
      'gen_ai.request.model': model,
    },
  };
}

export const usageAttributes = ({
  inputTokens,
  outputTokens,
  providerCost,
  details,
}: Usage = {}): Attributes => ({
  'gen_ai.usage.input_tokens': inputTokens,
  'gen_ai.usage.output_tokens': outputTokens,
  'gen_ai.usage.cache_read.input_tokens': countOf(details, 'cachedInputTokens'),
  'gen_ai.usage.cache_creation.input_tokens': countOf(details, 'cacheWriteInputTokens'),
  'gen_ai.usage.reasoning.output_tokens': countOf(details, 'reasoningOutputTokens'),
  'evalmesh.cost.amount': providerCost?.amount,
  'evalmesh.cost.currency': providerCost?.currency,
});

/** What has no score has an `error.type`, and never a value. A text may be a gold answer, and is left out. */
export function scoreAttributes({ metricId, observationStatus, value, reasonCode }: Observation): Attributes {
  const isFlag = typeof value === 'boolean';
  return {
    'gen_ai.evaluation.name': metricId,
    'evalmesh.score.status': observationStatus,
    ...(observationStatus !== 'observed' && { 'error.type': reasonCode ?? observationStatus }),
    ...((isFlag || typeof value === 'number') && { 'gen_ai.evaluation.score.value': Number(value) }),
    ...(isFlag && { 'gen_ai.evaluation.score.label': value ? 'pass' : 'fail' }),
  };
}

export const reportAttributes = ({ status, decision }: Report): Attributes => ({
  'evalmesh.run.status': status.runStatus,
  'evalmesh.run.verdict': decision?.verdict,
  'evalmesh.run.winner': decision?.winner,
});

const fieldOf = (value: Json | undefined, name: string) => (isObject(value) ? value[name] : undefined);

function countOf(details: Json | undefined, name: string): number | undefined {
  const count = fieldOf(details, name);
  return typeof count === 'number' ? count : undefined;
}
