// Intervals for a quantile that assume nothing about the distribution. How many of n independent values
// fall below the true quantile is binomial, which says between which two ranks it lies.

import jStat from 'jstat';
import type { Bounds, Interval } from './estimate.js';
import { quantile } from './quantile.js';

/** Every value, and how many independent units they come from. */
export interface Pool {
  values: Float64Array;
  unitCount: number;
}

interface Options {
  probability: number;
  level: number;
  /** Stands in for an end that so few units cannot place, and may be infinite. */
  range: Bounds;
}

/** Values that share a unit add nothing to n. There must be at least one value. */
export function quantileInterval(
  { values, unitCount }: Pool,
  { probability, level, range }: Options,
): Interval {
  const sorted = values.toSorted();
  const tail = (1 - level) / 2;
  /** The place of an end, counted from its own side, or -1. */
  const depth = (share: number) =>
    Math.floor(((safeRank(unitCount, share, tail) - 1) * sorted.length) / unitCount);
  const estimate = quantile(sorted, probability);
  const lower = sorted[depth(probability)] ?? range.min;
  const upper = sorted[sorted.length - 1 - depth(1 - probability)] ?? range.max;
  return { estimate, lower, upper };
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
