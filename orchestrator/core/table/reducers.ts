import type { SealedMetric } from '../../../schemas/metric.js';
import { RELATIVE_NOISE } from '../statistics/strata.js';

/**
 * Folds a sample's trials into one score. It is given at least one value. Raising a value must never lower
 * the result, since the worst case is found by putting missing values at their extremes.
 */
export type Reducer = ((values: readonly number[]) => number) & {
  /** With fewer values, the sample has no score. Default 1. */
  fewest?: number;
};

export const meanOfTrials: Reducer = (values) => {
  let [sum, size] = [0, 0];
  for (const value of values) {
    sum += value;
    size += Math.abs(value);
  }
  return withoutNoise(sum, size) / values.length;
};

export function reducerOf({ reducer }: Pick<SealedMetric, 'reducer'>): Reducer {
  if (!reducer) return meanOfTrials;
  const { reducerKind, k } = reducer;
  const reduce = (values: readonly number[]) => {
    const passes = values.reduce((sum, value) => sum + value, 0);
    return reducerKind === 'pass-all-k'
      ? chanceOfAll(passes, values.length, k)
      : 1 - chanceOfAll(values.length - passes, values.length, k);
  };
  return Object.assign(reduce, { fewest: k });
}

/** That k draws from n, without putting any back, are all among these. */
function chanceOfAll(count: number, n: number, k: number): number {
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn++) chance *= Math.max(0, count - drawn) / (n - drawn);
  return chance;
}

/** Zero for what rounding leaves of terms that cancel, which would pass for a precise difference. */
export function withoutNoise(value: number, size: number): number {
  return Math.abs(value) < RELATIVE_NOISE * size && size < Infinity ? 0 : value;
}
