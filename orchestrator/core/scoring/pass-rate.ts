import type { SpecOf } from '../../../schemas/evaluator.js';
import { booleanMetric, observe, UNAVAILABLE } from './observation.js';
import type { Scorer } from './scorer.js';

/** Another evaluator's passes, with a sample's trials reduced to the chance that one of k, or all k, pass. */
export function createPassRate(spec: SpecOf<'pass-at-k' | 'pass-all-k'>): Scorer {
  const { evaluatorKind: reducerKind, metricId, evaluatorId = metricId, sourceMetricId, k } = spec;
  return {
    spec: { ...spec, evaluatorId },
    metrics: [{ ...booleanMetric(metricId), reducer: { reducerKind, k } }],
    reads: { output: false, trace: false },
    copyOf: sourceMetricId,
    score: () => [observe(metricId, UNAVAILABLE)],
  };
}
