import { canonicalJson, type Json } from '../../../schemas/json.js';
import type { Metric } from '../../../schemas/metric.js';
import type { Observation } from '../../../schemas/record.js';

/** Why there is no value. It never stands for `false` or zero. */
export interface Gap {
  observationStatus: Exclude<Observation['observationStatus'], 'observed'>;
  reasonCode: string;
}

export const missing = (reasonCode: string): Gap => ({ observationStatus: 'missing', reasonCode });
export const invalid = (reasonCode: string): Gap => ({ observationStatus: 'invalid', reasonCode });
export const failed = (reasonCode: string): Gap => ({ observationStatus: 'failed', reasonCode });
export const notApplicable = (reasonCode: string): Gap => ({
  observationStatus: 'not-applicable',
  reasonCode,
});

export const UNAVAILABLE: Gap = {
  observationStatus: 'source-unavailable',
  reasonCode: 'evaluator-input-unavailable',
};

export const NOT_TEXT = invalid('output-not-text');

/** For the results of our own functions only: a user's JSON could have this key. */
export function isGap(result: unknown): result is Gap {
  return typeof result === 'object' && result !== null && 'observationStatus' in result;
}

export function observe(metricId: string, result: boolean | number | Gap): Observation {
  return typeof result === 'object'
    ? { metricId, observationStatus: result.observationStatus, reasonCode: result.reasonCode }
    : { metricId, observationStatus: 'observed', value: result };
}

/** Why an observation has no value, or `undefined` if it has one. */
export function gapOf(observation: Observation | undefined): Gap | undefined {
  if (!observation) return UNAVAILABLE;
  const { observationStatus, reasonCode = observationStatus } = observation;
  return observationStatus === 'observed' ? undefined : { observationStatus, reasonCode };
}

export function booleanMetric(metricId: string, direction: Metric['direction'] = 'higher-is-better'): Metric {
  return { metricId, valueType: 'boolean', direction };
}

export function scaledMetric(metricId: string, min: number, max: number): Metric {
  return { metricId, valueType: 'numeric', direction: 'higher-is-better', scale: { min, max } };
}

/** Key order does not matter; array order, types, case and whitespace do. */
export function sameJson(a: Json, b: Json): boolean {
  return typeof a === 'object' && typeof b === 'object' ? canonicalJson(a) === canonicalJson(b) : a === b;
}
