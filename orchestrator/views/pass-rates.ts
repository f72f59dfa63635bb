import type { Plan } from '../../schemas/plan.js';
import type { Observation, ScoreRecord } from '../../schemas/record.js';
import { metricsOf } from '../core/plan/metrics.js';
import { reducerOf } from '../core/table/reducers.js';
import { countOf, formatOf } from './numbers.js';

/** Under the name of a pass@k, a trial's record has only that trial's own pass. */
export function ownObservations(plan: Plan, observations: Observation[]): Observation[] {
  const reduced = new Set(metricsOf(plan).flatMap(({ metricId, reducer }) => (reducer ? metricId : [])));
  return observations.filter(({ metricId }) => !reduced.has(metricId));
}

/** A sample's pass@k and its like, for each variant that has one. */
export function viewPassRates(plan: Plan, trials: { variantId: string; score?: ScoreRecord }[]) {
  return plan.variants.flatMap(({ variantId }) => {
    const rates = ratesOf(
      plan,
      trials.filter((trial) => trial.variantId === variantId),
    );
    return rates.length > 0 ? [{ title: `${variantId}, over its trials`, rates }] : [];
  });
}

function ratesOf(plan: Plan, trials: { score?: ScoreRecord }[]) {
  const observations = trials.flatMap(({ score }) => score?.observations ?? []);
  return metricsOf(plan).flatMap(({ metricId, reducer }) => {
    const own = observations.filter((each) => each.metricId === metricId);
    if (!reducer || own.every(({ observationStatus }) => observationStatus === 'not-applicable')) return [];
    const values = own.flatMap(({ value }) => (value === undefined ? [] : Number(value)));
    const scored = countOf(values.length, 'scored trial');
    const text =
      values.length < reducer.k
        ? `not scored: it needs ${reducer.k}, and has ${scored}`
        : `${formatOf(plan, metricId).score(reducerOf({ reducer })(values))}, from ${values.filter(Boolean).length} of ${scored}`;
    return [{ metricId, text }];
  });
}
