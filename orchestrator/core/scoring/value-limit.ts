import { isTooManyValues } from '../../../schemas/value-count.js';
import { failed, observe } from './observation.js';
import type { Scorer } from './scorer.js';

/** A text with too many values to parse may be right or wrong, so a scorer that needs them has failed. */
export function withinValueLimit(scorer: Scorer): Scorer {
  const fail = (error: unknown) => {
    if (!isTooManyValues(error)) throw error;
    return scorer.metrics.map(({ metricId }) => observe(metricId, failed('too-many-values')));
  };
  return {
    ...scorer,
    score(trial) {
      try {
        const observations = scorer.score(trial);
        return Array.isArray(observations) ? observations : observations.catch(fail);
      } catch (error) {
        return fail(error);
      }
    },
  };
}
