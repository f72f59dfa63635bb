// Precision, recall and Jaccard's J are each a share of hits among some trials, and F1 is 2J / (1 + J). Each
// share gets an Agresti-Coull interval. A mean or a difference of several recovers their variances from those
// limits (the method known as MOVER), and their correlation from the units' residuals.

import jStat from 'jstat';
import type { Interval } from './estimate.js';

/** Stands for the mistakes and disagreements that a small sample may have missed, as a sum of squares. */
const UNSEEN = 1.5;

/** One class of one variant. */
export interface Share {
  /** In the sum that is estimated. */
  weight: number;
  isF1: boolean;
  /** By kind of unit: the part of it that is a hit, and the part that could have been. */
  parts: Map<number, [hits: number, of: number]>;
}

export const scoreOf = (share: number, isF1: boolean): number => (isF1 ? (2 * share) / (1 + share) : share);

export function totalsOf({ parts }: Share, counts: readonly number[]): [hits: number, of: number] {
  let [hits, of] = [0, 0];
  for (const [kind, part] of parts) {
    hits += (counts[kind] ?? 0) * part[0];
    of += (counts[kind] ?? 0) * part[1];
  }
  return [hits, of];
}

/** `counts` says how many units there are of each kind. A share of nothing counts as 0, and could be anything. */
export function sumOfShares(shares: readonly Share[], counts: readonly number[], level: number): Interval {
  const z = jStat.normal.inv((1 + level) / 2, 0, 1);
  const isDifference = shares.some(({ weight }) => weight < 0);
  // One mistake lowers two classes at once, which at most doubles the variance of their mean.
  const overlap = shares.length > (isDifference ? 2 : 1) ? 2 : 1;
  const side = () => ({ byKind: new Float64Array(counts.length), own: 0 });
  const [below, above] = [side(), side()];
  let estimate = 0;
  for (const share of shares) {
    const { weight, isF1, parts } = share;
    const [hits, of] = totalsOf(share, counts);
    const rate = of > 0 ? hits / of : 0;
    const centre = (hits + (z * z) / 2) / (of + z * z);
    const reach = z * Math.sqrt((centre * (1 - centre)) / (of + z * z));
    const value = weight * scoreOf(rate, isF1);
    const ends = [Math.max(0, centre - reach), Math.min(1, centre + reach)].map(
      (end) => weight * scoreOf(end, isF1) - value,
    );
    estimate += value;

    let squares = UNSEEN;
    for (const [kind, part] of parts) squares += (counts[kind] ?? 0) * (part[0] - rate * part[1]) ** 2;
    for (const [sums, distance] of [
      [below, -Math.min(...ends)],
      [above, Math.max(...ends)],
    ] as const) {
      const scale = (Math.sign(weight) * distance) / Math.sqrt(squares);
      for (const [kind, part] of parts)
        sums.byKind[kind] = (sums.byKind[kind] ?? 0) + scale * (part[0] - rate * part[1]);
      sums.own += overlap * scale * scale * UNSEEN;
    }
  }
  const widthOf = ({ byKind, own }: typeof below) =>
    Math.sqrt(byKind.reduce((sum, residual, kind) => sum + (counts[kind] ?? 0) * residual ** 2, own));
  return {
    estimate,
    lower: Math.max(isDifference ? -1 : 0, estimate - widthOf(below)),
    upper: Math.min(1, estimate + widthOf(above)),
  };
}
