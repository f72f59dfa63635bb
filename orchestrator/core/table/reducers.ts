import { RELATIVE_NOISE } from '../statistics/strata.js';

/**
 * Folds a sample's trials into one score. It is given at least one value. Raising a value must never lower
 * the result, since the worst case is found by putting missing values at their extremes.
 */
export type Reducer = (values: readonly number[]) => number;

export const meanOfTrials: Reducer = (values) => {
  let [sum, size] = [0, 0];
  for (const value of values) {
    sum += value;
    size += Math.abs(value);
  }
  return withoutNoise(sum, size) / values.length;
};

/** Zero for what rounding leaves of terms that cancel, which would pass for a precise difference. */
export function withoutNoise(value: number, size: number): number {
  return Math.abs(value) < RELATIVE_NOISE * size && size < Infinity ? 0 : value;
}
