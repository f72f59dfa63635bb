// The calls that `check` makes up, where the user gives none.

import { randomUUID } from 'node:crypto';
import type { Call, EvaluateCall, ExecuteCall, JudgeCall } from '../../../../../schemas/calls.js';
import type { Artifact, Controls } from '../../../../../schemas/controls.js';
import { baselineArtifact } from '../../../../../schemas/controls.js';
import { digestJson, isObject, type Json, type JsonObject } from '../../../../../schemas/json.js';
import type { Binding, Descriptor } from '../../../../../schemas/service.js';
import { TRACE_VERSION } from '../../../../../schemas/trace.js';
import { EXPECTED, OUTPUT } from '../../../../core/scoring/custom.js';
import { renderPrompt, rubricTemplate } from '../../../../core/scoring/judging/prompts.js';

/** What differs from one call to the next. */
export interface Question {
  /** An executor's input, an evaluator's bindings, or the answer for a judge to grade. */
  input: Json;
  config: Json;
  model: string;
  sampleId: string;
  seed?: number;
  artifactKind?: Artifact['kind'];
  controls?: Controls;
}

export const TEXT = 'What is 2 + 2?';

export const INPUTS = {
  text: TEXT,
  json: { question: TEXT },
  messages: {
    inputKind: 'messages',
    interactionMode: 'history',
    messages: [{ messageId: 'first', role: 'user', content: TEXT }],
  },
} satisfies JsonObject;

/** Two, since a judge that scores only the first would pass with one. */
export const JUDGED_METRICS = ['correct', 'clear'];

const BOUND_VALUES: Record<Binding['sourceKind'], Json> = {
  input: TEXT,
  output: '4',
  expected: '4',
  trace: {
    schemaVersion: TRACE_VERSION,
    turns: [],
    toolCalls: [],
    numTurns: 1,
    fullNumTurns: 1,
    numSubAgents: 0,
  },
  'evaluation-context': {},
  'execution-facts': {},
};

export function madeUpBindings({ bindings = [OUTPUT, EXPECTED] }: Descriptor): JsonObject {
  return Object.fromEntries(
    bindings.map(({ bindingId, sourceKind }) => [bindingId, BOUND_VALUES[sourceKind]]),
  );
}

export function toExecuteCall(
  question: Question,
  call: Call,
  { capabilities = {} }: Descriptor,
): ExecuteCall {
  const { artifactKinds = ['baseline'], seedControl = 'unsupported' } = capabilities;
  const { input, config, sampleId, controls, seed = 0 } = question;
  const kind = question.artifactKind ?? (artifactKinds.includes('baseline') ? 'baseline' : artifactKinds[0]);
  const artifact: Artifact =
    !kind || kind === 'baseline'
      ? baselineArtifact('check')
      : { name: 'check', kind, source: 'inline', content: 'Answer briefly.' };
  return {
    ...call,
    // Each trial is in a run of its own, so that a service has no cause to remember its answer.
    runId: `check-${randomUUID()}`,
    executionPlanDigest: digestJson('check'),
    sampleId,
    variantId: 'check',
    trialIndex: 0,
    trialSeed: seedControl === 'unsupported' ? undefined : digestJson(seed),
    input,
    config,
    artifact,
    controls,
  };
}

export function toEvaluateCall({ input, config, sampleId }: Question, call: Call): EvaluateCall {
  return {
    ...call,
    bindings: isObject(input) ? input : {},
    config,
    sampleId,
    variantId: 'check',
    trialIndex: 0,
  };
}

export function toJudgeCall({ input, config, model }: Question, call: Call): JudgeCall {
  const criteria = JUDGED_METRICS.map((metricId) => ({ metricId, rubric: `5 is wholly ${metricId}.` }));
  const prompt = renderPrompt({ criteria, input: TEXT, output: input });
  return { ...call, ...rubricTemplate(true), prompt, model, config, metricIds: JUDGED_METRICS };
}
