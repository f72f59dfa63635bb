import type { Estimate, Units } from './estimate.js';
import { quantile } from './quantile.js';
import { createRandom } from './random.js';
import {
  magnitudeOf,
  RELATIVE_NOISE,
  type Stratum,
  stratify,
  stratifyArms,
  weightedMeanOf,
} from './strata.js';

interface Options {
  level: number;
  resamples: number;
  seed: string;
  /** Awaited every few milliseconds' worth of work, to let other work run. It may throw to cancel. */
  pause: () => Promise<void>;
}

const DRAWS_PER_PAUSE = 50_000;

/** The stratified percentile bootstrap of a mean. */
export async function bootstrapMean(units: Units, options: Options): Promise<Estimate> {
  const strata = stratify(units);
  return 'reasonCode' in strata ? strata : resample(strata, options);
}

/** The stratified percentile bootstrap of treatment minus control in independent arms. */
export async function bootstrapDifference(
  control: Units,
  treatment: Units,
  options: Options & { stratumShares?: readonly number[] },
): Promise<Estimate> {
  const arms = stratifyArms(control, treatment, options.stratumShares);
  if ('reasonCode' in arms) return arms;
  const subtracted = arms[0].map(({ values, share }) => ({ values, share: -share }));
  return resample([...subtracted, ...arms[1]], options);
}

async function resample(strata: readonly Stratum[], options: Options): Promise<Estimate> {
  const { level, resamples, seed, pause } = options;
  const random = createRandom(seed);
  const magnitude = magnitudeOf(strata);
  const statistics = new Float64Array(resamples);
  let draws = 0;
  for (let round = 0; round < resamples; round++) {
    let statistic = 0;
    for (const { values, share } of strata) {
      statistic += share * drawMean(values, magnitude, random);
      draws += values.length;
    }
    statistics[round] = statistic;
    if (draws >= DRAWS_PER_PAUSE) {
      draws = 0;
      await pause();
    }
  }
  statistics.sort();
  const lower = quantile(statistics, (1 - level) / 2) * magnitude;
  const upper = quantile(statistics, (1 + level) / 2) * magnitude;
  const estimate = weightedMeanOf(strata, magnitude) * magnitude;
  if (![estimate, lower, upper].every(Number.isFinite)) {
    return { reasonCode: 'analysis-numeric-range-exceeded' };
  }
  if (upper - lower <= RELATIVE_NOISE * magnitude) return { reasonCode: 'analysis-degenerate-bootstrap' };
  return { estimate, lower, upper };
}

function drawMean(values: Float64Array, magnitude: number, random: () => number): number {
  let sum = 0;
  for (let draw = 0; draw < values.length; draw++) {
    sum += (values[Math.floor(random() * values.length)] ?? 0) / magnitude;
  }
  return sum / values.length;
}
