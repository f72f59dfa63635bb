// What stands between an evaluator's observation and its record.
import { CODE_PATTERN, exceeds } from '../../../schemas/fields.js';
import { digestJson } from '../../../schemas/json.js';
import type { Metric } from '../../../schemas/metric.js';
import type { SealedPolicy } from '../../../schemas/policy.js';
import type { Observation } from '../../../schemas/record.js';
import { must } from '../plan/checks.js';

const FITS: Record<Metric['valueType'], (value: unknown) => boolean> = {
  numeric: Number.isFinite,
  boolean: (value) => typeof value === 'boolean',
  categorical: (value) => typeof value === 'string',
  text: (value) => typeof value === 'string',
  ranking: (value) => Array.isArray(value) && value.every((item) => typeof item === 'string'),
};

/** No value of the wrong type, or off its scale, is ever averaged. */
export function checkValue(observation: Observation, metric: Metric): Observation {
  const { metricId, valueType, scale, floor, cap } = metric;
  const { observationStatus, value, reasonCode, evidence } = observation;
  if (observation.metricId !== metricId) throw new Error('an evaluator reported its metrics out of order');
  if (observationStatus !== 'observed') {
    // Reasons reach the report, which holds no content.
    return reasonCode === undefined || CODE_PATTERN.test(reasonCode)
      ? observation
      : { ...observation, reasonCode: 'reason-code-invalid' };
  }
  const invalid = (reason: string): Observation => ({
    metricId,
    observationStatus: 'invalid',
    reasonCode: reason,
    evidence: evidence ?? (Number.isFinite(value) ? { value: must(value) } : undefined),
  });
  if (!FITS[valueType](value)) return invalid('metric-value-invalid');
  if (typeof value === 'number' && (value < (scale?.min ?? -Infinity) || value > (scale?.max ?? Infinity)))
    return invalid('metric-scale-out-of-range');
  if (floor === undefined && cap === undefined) return observation;
  const clamp = (number: number) => Math.min(cap ?? Infinity, Math.max(floor ?? -Infinity, number));
  const [low, high] = (observation.range ?? [0, 0]).map(clamp) as [number, number];
  return { ...observation, value: clamp(Number(value)), range: low < high ? [low, high] : undefined };
}

/** Keeps as much of its evidence as the policy allows. */
export function capture(
  observation: Observation,
  { evaluatorEvidence: mode, maximumClassification: ceiling }: SealedPolicy['evidence'],
): Observation {
  const { evidence, metricId } = observation;
  if (!evidence) return observation;
  if (mode === 'none' || (!evidence.classification && ceiling !== 'gold'))
    return { ...observation, evidence: undefined };
  if (exceeds(evidence.classification ?? 'gold', ceiling))
    return { metricId, observationStatus: 'failed', reasonCode: 'evidence-classification-exceeded' };
  return mode === 'digest'
    ? { ...observation, evidence: { ...evidence, value: { digest: digestJson(evidence.value) } } }
    : observation;
}
