import type { MetricResult } from '../../../schemas/calls.js';
import { refuse } from '../../../schemas/errors.js';
import type { SpecOf } from '../../../schemas/evaluator.js';
import { CODE_PATTERN } from '../../../schemas/fields.js';
import type { Observation } from '../../../schemas/record.js';
import { type Binding, serviceKey } from '../../../schemas/service.js';
import { scoreLacking } from './lacking-field.js';
import { failed, invalid, observe } from './observation.js';
import type { Scorer, SealingContext } from './scorer.js';
import { bind, isOfExecution, readsOf, requireDistinct, requireSomewhere } from './sources.js';

export const OUTPUT: Binding = { bindingId: 'output', sourceKind: 'output', pointer: '' };
export const EXPECTED: Binding = { bindingId: 'expected', sourceKind: 'expected', pointer: '' };

const showsFailure = ({ sourceKind, pointer }: Binding) =>
  sourceKind === 'execution-facts' && /^(|\/attempts|\/terminal.*)$/.test(pointer);

export function createCustom(spec: SpecOf<'custom'>, context: SealingContext): Scorer {
  const { path, resolve } = context;
  const { evaluatorId, implementation, parameters } = spec;
  const service = resolve('evaluator', implementation, [...path, 'implementation']);
  const metrics =
    spec.metrics ??
    service.metrics ??
    refuse(
      path,
      `${serviceKey(service)} describes no metrics; declare them in the service, or here under "metrics"`,
    );
  const bindings = spec.bindings ?? service.bindings ?? [OUTPUT, EXPECTED];
  requireDistinct(
    bindings.map(({ bindingId }) => bindingId),
    [...path, 'bindings'],
    'bindingId',
  );
  for (const binding of bindings) requireSomewhere(context, binding, [...path, 'bindings']);
  const metricIds = metrics.map(({ metricId }) => metricId);
  const { config = {} } = implementation;
  const seesExecution = bindings.some(isOfExecution);
  const callId = encodeURIComponent(evaluatorId);
  return {
    spec: { ...spec, metrics, bindings },
    metrics,
    reads: readsOf(bindings),
    scoresFailures: bindings.some(showsFailure),
    callsFor: () => 1,
    async score(trial) {
      const values = bind(trial, bindings);
      if (!values) return metrics.map((metric) => scoreLacking(trial, bindings, metric));
      const outcome = await trial.evaluate(
        callId,
        service,
        { bindings: values, config, parameters },
        metricIds,
      );
      return metricIds.map((metricId) => {
        if (outcome.errorCode !== undefined) return observe(metricId, failed(outcome.errorCode));
        const observation = observeResult(metricId, outcome.output);
        if (seesExecution && observation.observationStatus === 'not-applicable') observation.sawOutput = true;
        return observation;
      });
    },
  };
}

export function observeResult(metricId: string, results: readonly MetricResult[]): Observation {
  const result: Partial<MetricResult> = results.find((each) => each.metricId === metricId) ?? {};
  const { resultKind = 'score', value, reasonCode = '', evidence } = result;
  let observation: Observation;
  if (resultKind !== 'score') {
    // Reason codes reach events and reports, so a service's free text must not pass for one.
    const code = CODE_PATTERN.test(reasonCode) ? reasonCode : `custom-evaluator-${resultKind}`;
    observation = { metricId, observationStatus: resultKind, reasonCode: code };
  } else if (value === undefined || value === null) {
    observation = observe(metricId, invalid('custom-evaluator-value-invalid'));
  } else {
    observation = { metricId, observationStatus: 'observed', value };
  }
  if (evidence) observation.evidence = evidence;
  return observation;
}
