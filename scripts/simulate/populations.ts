import jStat from 'jstat';
import type { Bounds } from '../../orchestrator/core/statistics/estimate.js';

/** A distribution of scores whose true mean is known. */
export interface Population {
  name: string;
  mean: number;
  bounds?: Bounds;
  /** The score at a rank from 0 to 1. Scores drawn at the same rank are correlated. */
  at(rank: number): number;
}

export function binary(rate: number): Population {
  return { name: `rate ${rate}`, mean: rate, bounds: { min: 0, max: 1 }, at: (rank) => +(rank < rate) };
}

/** Ratings from 1 to 5, given the percentage of each. */
export function ratings(...percentages: number[]): Population {
  const table = percentages.flatMap((count, index) => Array<number>(count).fill(index + 1));
  return tabulated(`ratings ${percentages.join('/')}`, table, { min: 1, max: 5 });
}

export function lognormal(sigma: number, scale = 1): Population {
  return continuous(`lognormal(${sigma})`, (rank) => scale * Math.exp(jStat.normal.inv(rank, 0, sigma)));
}

export function exponential(scale = 1): Population {
  return continuous('exponential', (rank) => -scale * Math.log(1 - rank));
}

/** A latency of about 1, with a time-out of 50 on one call in a hundred. */
export function rareSpike(scale = 1): Population {
  return continuous('rare spike', (rank) => scale * (rank < 0.99 ? 0.5 + rank : 50));
}

function continuous(name: string, at: (rank: number) => number): Population {
  const size = 100_000;
  return tabulated(
    name,
    Array.from({ length: size }, (_, index) => at((index + 0.5) / size)),
  );
}

function tabulated(name: string, scores: number[], bounds?: Bounds): Population {
  const table = Float64Array.from(scores);
  const mean = table.reduce((sum, score) => sum + score) / table.length;
  return { name, mean, bounds, at: (rank) => table[Math.floor(rank * table.length)] ?? mean };
}
