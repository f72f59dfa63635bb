// An output that lacks the field which an evaluator names is wrong. Were it missing, a system could gain by not answering.

import type { Metric } from '../../../schemas/metric.js';
import type { Observation } from '../../../schemas/record.js';
import { worstOf } from '../plan/metrics.js';
import { observe, UNAVAILABLE } from './observation.js';
import type { Trial } from './scorer.js';
import { type Source, select } from './sources.js';

/** For a trial in which some of `sources` find nothing. Only the output is the system's to get wrong. */
export function scoreLacking(trial: Trial, sources: readonly Source[], metric: Metric): Observation {
  const { metricId, valueType } = metric;
  const lacking = sources.filter((source) => select(trial, source) === undefined);
  const worst = worstOf(metric);
  if (
    worst === undefined ||
    trial.execution.output === undefined ||
    lacking.some(({ sourceKind }) => sourceKind !== 'output')
  )
    return observe(metricId, UNAVAILABLE);
  return {
    ...observe(metricId, valueType === 'boolean' ? worst === 1 : worst),
    evidence: { value: `The output has nothing at ${lacking.map(({ pointer }) => pointer).join(', ')}.` },
  };
}
