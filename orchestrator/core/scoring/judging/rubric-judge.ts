import { refuse } from '../../../../schemas/errors.js';
import type { SpecOf } from '../../../../schemas/evaluator.js';
import { type Classification, exceeds } from '../../../../schemas/fields.js';
import { resolvePointer } from '../../../../schemas/json.js';
import type { Observation } from '../../../../schemas/record.js';
import type { Binding } from '../../../../schemas/service.js';
import { scoreLacking } from '../lacking-field.js';
import { booleanMetric, type Gap, isGap, observe, scaledMetric } from '../observation.js';
import type { Scorer, SealingContext } from '../scorer.js';
import { bind, readTrace, requireDistinct, requireSomewhere } from '../sources.js';
import { createPanel } from './panel.js';
import { describeTemplates, rubricTemplate } from './prompts.js';

export function createRubricJudge(spec: SpecOf<'rubric-judge'>, context: SealingContext): Scorer {
  const { path } = context;
  const { evaluatorId, rubrics, actualPointer = '', inputPointer, expectedPointer } = spec;
  const { tracePolicy = 'none', tracePointer = '', classification = 'public' } = spec;
  for (const field of ['metricId', 'criterionId'] as const)
    requireDistinct(
      rubrics.map((rubric) => rubric[field]),
      [...path, 'rubrics'],
      field,
    );
  const readsTrace = tracePolicy !== 'none';
  if (tracePointer && !readsTrace)
    refuse(
      [...path, 'tracePointer'],
      'would be ignored; set "tracePolicy" to "source-neutral", or remove it',
    );

  const bindings: Binding[] = [{ bindingId: 'output', sourceKind: 'output', pointer: actualPointer }];
  for (const [sourceKind, pointer] of [
    ['input', inputPointer],
    ['expected', expectedPointer],
  ] as const) {
    if (pointer === undefined) continue;
    requireSomewhere(context, { sourceKind, pointer }, [...path, `${sourceKind}Pointer`]);
    bindings.push({ bindingId: sourceKind, sourceKind, pointer });
  }

  const panel = createPanel(spec, context);
  const name = encodeURIComponent(evaluatorId);
  const criteria = rubrics.map(({ metricId, prompt, rubric, scale }) => ({
    metricId,
    prompt,
    rubric,
    scale,
  }));
  const template = rubricTemplate(
    panel.spec.lengthDebias,
    criteria.some(({ scale }) => scale),
  );
  // One verdict is a boolean. Several are the share of them that passed.
  const metrics = rubrics.map(({ metricId, scale }) => {
    if (!scale) return scaledMetric(metricId, 1, 5);
    return panel.callCount === 1 ? booleanMetric(metricId) : scaledMetric(metricId, 0, 1);
  });
  const typed = (observation: Observation, at: number): Observation =>
    metrics[at]?.valueType === 'boolean' && observation.value !== undefined
      ? { ...observation, value: observation.value === 1 }
      : observation;
  const unscored = (gap: Gap) => rubrics.map(({ metricId }) => observe(metricId, gap));
  return {
    spec: { ...spec, ...panel.spec, actualPointer, tracePolicy, tracePointer, classification },
    instrument: describeTemplates([template]),
    metrics,
    reads: { output: true, trace: readsTrace },
    callsFor: () => panel.callCount,
    score(trial) {
      const { execution } = trial;
      const { output, input, expected: reference } = bind(trial, bindings) ?? {};
      if (output === undefined) return metrics.map((metric) => scoreLacking(trial, bindings, metric));
      const trace = readsTrace ? readTrace(resolvePointer(execution.trace, tracePointer)) : undefined;
      if (isGap(trace)) return unscored(trace);
      // A judge's reasons may quote anything that it was shown, gold included.
      const shown =
        reference === undefined ? higher(classification, execution.classification ?? 'sensitive') : undefined;
      const question = { criteria, input, reference, trace, output };
      return panel
        .ask(trial, name, template, question, shown)
        .then((observations) => observations.map(typed));
    },
  };
}

function higher(a: Classification, b: Classification): Classification {
  return exceeds(a, b) ? a : b;
}
