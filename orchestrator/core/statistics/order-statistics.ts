// Intervals for a quantile that assume nothing about the distribution. How many of n independent values
// fall below the true quantile is binomial, which says between which two ranks it lies.

import jStat from 'jstat';
import type { Bounds, Interval } from './estimate.js';
import { quantile } from './quantile.js';

/** Every value, and how many independent units they come from. Units weigh the same whatever their size. */
export interface Pool {
  values: Float64Array;
  unitCount: number;
  /** By value: one over the size of its unit. Absent if all units have the same size. */
  weights?: Float64Array;
}

interface Options {
  probability: number;
  level: number;
  /** Stands in for an end that so few units cannot place, and may be infinite. */
  range: Bounds;
}

/** Values that share a unit add nothing to n. There must be at least one value. */
export function quantileInterval(
  { values, unitCount, weights }: Pool,
  { probability, level, range }: Options,
): Interval {
  const order =
    weights && Uint32Array.from(values.keys()).sort((a, b) => (values[a] ?? 0) - (values[b] ?? 0) || 0);
  const sorted = order ? Float64Array.from(order, (at) => values[at] ?? 0) : values.toSorted();
  /** The first value, from below or from above, that has more than so many units' weight at or beyond it. */
  const beyond = (units: number, isFromAbove: boolean): number | undefined => {
    const place = (step: number) => (isFromAbove ? sorted.length - 1 - step : step);
    if (units < 0) return undefined;
    if (!order) return sorted[place(Math.floor((units * sorted.length) / unitCount))];
    let [step, passed] = [-1, 0];
    while (passed <= units + 1e-9 && step < sorted.length - 1)
      passed += weights[order[place(++step)] ?? 0] ?? 0;
    return sorted[place(step)];
  };
  const tail = (1 - level) / 2;
  return {
    estimate: (order && beyond(probability * unitCount, false)) ?? quantile(sorted, probability),
    lower: beyond(safeRank(unitCount, probability, tail) - 1, false) ?? range.min,
    upper: beyond(safeRank(unitCount, 1 - probability, tail) - 1, true) ?? range.max,
  };
}

/** The fewest units that place both ends. */
export function fewestUnits(probability: number, level: number): number {
  return Math.ceil(Math.log((1 - level) / 2) / Math.log(Math.max(probability, 1 - probability)));
}

/** The highest rank, from 1, whose value lies past the quantile with a chance of at most `tail`, or 0. */
function safeRank(n: number, probability: number, tail: number): number {
  let chance = 0;
  for (let below = 0; below < n; below++) {
    const ways = jStat.gammaln(n + 1) - jStat.gammaln(below + 1) - jStat.gammaln(n - below + 1);
    chance += Math.exp(ways + below * Math.log(probability) + (n - below) * Math.log1p(-probability));
    if (chance > tail) return below;
  }
  return n;
}
