import type { Usage } from '../../../schemas/calls.js';
import type { SpecOf } from '../../../schemas/evaluator.js';
import type { CallRecord } from '../../../schemas/record.js';
import { costInDollars, latencyOf, reportedTotal } from './execution-facts.js';
import { type Gap, missing, observe } from './observation.js';
import type { Scorer } from './scorer.js';

const MAX_DOUBT = 0.1;

type Kind = SpecOf<'measure'>['measure'];
type Read = (execution: CallRecord) => number | [number, number] | Gap;

const tokens =
  (count: (usage: Usage) => number | undefined): Read =>
  ({ attempts }) =>
    reportedTotal(attempts, ({ usage }) => usage && count(usage)) ?? missing('token-count-unavailable');

const MEASURES: Record<Kind, { unit: string; needs: 'usage' | 'providerCost' | 'latency'; read: Read }> = {
  latency: { unit: 'ms', needs: 'latency', read: latencyOf },
  'input-tokens': { unit: 'tokens', needs: 'usage', read: tokens(({ inputTokens }) => inputTokens) },
  'output-tokens': { unit: 'tokens', needs: 'usage', read: tokens(({ outputTokens }) => outputTokens) },
  tokens: {
    unit: 'tokens',
    needs: 'usage',
    read: tokens(
      ({ totalTokens, inputTokens: sent, outputTokens: got }) =>
        totalTokens ?? (sent === undefined || got === undefined ? undefined : sent + got),
    ),
  },
  cost: { unit: 'USD', needs: 'providerCost', read: costInDollars },
};

/** What a call took: its time, its tokens or its cost. */
export function createMeasure(spec: SpecOf<'measure'>): Scorer {
  const { measure, metricId = measure, evaluatorId = metricId, cap, quantile } = spec;
  const { unit, needs, read } = MEASURES[measure];
  return {
    spec: { ...spec, evaluatorId, metricId },
    metrics: [
      {
        metricId,
        valueType: 'numeric',
        direction: 'lower-is-better',
        scale: { min: 0 },
        cap,
        quantile,
        unit,
      },
    ],
    reads: { output: false, trace: false, [needs]: true },
    score({ execution }) {
      const reading = read(execution);
      if (!Array.isArray(reading)) return [observe(metricId, reading)];
      const [least, most] = reading;
      // Any one value from a wide range could pull the estimate far off.
      return [observe(metricId, most - least > MAX_DOUBT * most ? missing('latency-unmeasured') : least)];
    },
  };
}
