import jStat from 'jstat';
import type { Bounds, Estimate, Interval, Units } from './estimate.js';
import { differenceBounds } from './estimate.js';
import {
  magnitudeOf,
  meanOf,
  RELATIVE_NOISE,
  type Stratum,
  stratify,
  stratifyArms,
  weightedMeanOf,
} from './strata.js';

interface Options {
  level: number;
  /** What a unit's value can be. Without bounds, the interval is only approximate on skewed data. */
  bounds?: Bounds;
}

/** The sampling distribution of an estimate, in multiples of the data's magnitude. */
interface Moments {
  estimate: number;
  centre: number;
  variance: number;
  thirdMoment: number;
  degreesOfFreedom: number;
}

/** The default interval for a mean: of samples, of paired differences or of cluster means. */
export function meanInterval(units: Units, options: Options): Estimate {
  const strata = stratify(units);
  if ('reasonCode' in strata) return strata;
  const magnitude = magnitudeOf(strata, reachOf(options.bounds));
  return toInterval(momentsOf(strata, magnitude, options), magnitude, options);
}

/** The default interval for treatment minus control in independent arms. `bounds` are the metric's. */
export function differenceInterval(
  control: Units,
  treatment: Units,
  options: Options & { stratumShares?: readonly number[] },
): Estimate {
  const arms = stratifyArms(control, treatment, options.stratumShares);
  if ('reasonCode' in arms) return arms;
  const { level, bounds } = options;
  const magnitude = magnitudeOf(arms.flat(), reachOf(bounds));
  const before = momentsOf(arms[0], magnitude, options);
  const after = momentsOf(arms[1], magnitude, options);
  const variance = before.variance + after.variance;
  const welch = (arm: Moments) => (arm.variance / variance) ** 2 / arm.degreesOfFreedom;
  const difference = {
    estimate: after.estimate - before.estimate,
    centre: after.centre - before.centre,
    variance,
    thirdMoment: after.thirdMoment - before.thirdMoment,
    degreesOfFreedom: 1 / (welch(before) + welch(after)),
  };
  return toInterval(difference, magnitude, { level, bounds: bounds && differenceBounds(bounds) });
}

/**
 * About how many times its `n` units an interval needs in order to exclude `target`, if further units are
 * like these. Leave `bounds` out for another method's interval. `target` must differ from the estimate.
 */
export function growthToExclude(
  target: number,
  interval: Interval,
  n: number,
  { level, bounds }: Options,
): number {
  const { estimate, lower, upper } = interval;
  if (!bounds) return (((target < estimate ? lower : upper) - estimate) / (target - estimate)) ** 2;
  // The data's part of the width shrinks with the root of n, but the pseudo-observations' with n itself.
  const at = (growth: number) => {
    const pseudo = pseudoObservations(estimate, n * growth, level, bounds);
    return {
      ...pseudo,
      t: jStat.studentt.inv((1 + level) / 2, Math.min(1e6, n * growth - 1 + pseudo.added)),
    };
  };
  const now = at(1);
  const error = Math.max(upper - now.centre, now.centre - lower) / now.t;
  const ownSquares = Math.max(0, error ** 2 * now.divisor - now.squares);
  const includes = (growth: number) => {
    const { centre, squares, divisor, t } = at(growth);
    return Math.abs(target - centre) <= t * Math.sqrt((ownSquares * growth + squares) / divisor);
  };
  let growth = 1;
  while (includes(growth)) growth *= 1.02;
  return growth;
}

function reachOf(bounds?: Bounds): number {
  return bounds ? Math.max(Math.abs(bounds.min), Math.abs(bounds.max)) : 0;
}

function momentsOf(strata: readonly Stratum[], magnitude: number, { level, bounds }: Options): Moments {
  const estimate = weightedMeanOf(strata, magnitude);
  let variance = 0;
  let thirdMoment = 0;
  let squaredWeights = 0;
  let count = 0;
  let fittedMeans = 0;
  for (const { values, share } of strata) {
    const size = values.length;
    const weight = share / size;
    // One unit shows no spread of its own, so its distance from all the others stands in, which errs wide.
    const mean = size > 1 ? meanOf(values, magnitude) : estimate;
    const correction = size > 1 ? size / (size - 1) : 1 / (1 - share) ** 2;
    for (let index = 0; index < size; index++) {
      const deviation = weight * ((values[index] ?? 0) / magnitude - mean);
      variance += correction * deviation * deviation;
      thirdMoment += deviation * deviation * deviation;
    }
    squaredWeights += share * weight;
    count += size;
    if (size > 1) fittedMeans++;
  }
  // Unequal weights leave fewer units' worth of information than there are units.
  const n = 1 / squaredWeights;
  const degreesOfFreedom = Math.max(1, Math.min(n - 1, count - fittedMeans));
  if (!bounds) return { estimate, centre: estimate, variance, thirdMoment, degreesOfFreedom };

  const scaled = { min: bounds.min / magnitude, max: bounds.max / magnitude };
  const { added, centre, squares, divisor } = pseudoObservations(estimate, n, level, scaled);
  return {
    estimate,
    centre,
    variance: (variance * n * (n - 1) + squares) / divisor,
    thirdMoment: 0,
    degreesOfFreedom: degreesOfFreedom + added,
  };
}

/**
 * The effect of z²/4 pseudo-observations at each bound (about one, at 95%), which stand for the extremes
 * that a small sample may have missed. Agresti-Caffo and Bonett-Price do so for rates; it serves any scale.
 */
function pseudoObservations(estimate: number, n: number, level: number, { min, max }: Bounds) {
  const added = jStat.normal.inv((1 + level) / 2, 0, 1) ** 2 / 2;
  const halfRange = (max - min) / 2;
  const toMiddle = min + halfRange - estimate;
  const total = n + added;
  return {
    added,
    centre: estimate + (added / total) * toMiddle,
    squares: added * (halfRange ** 2 + (n / total) * toMiddle ** 2),
    /** Turns a sum of squares into the variance of the mean. */
    divisor: total * (total - 1),
  };
}

function toInterval(moments: Moments, magnitude: number, { level, bounds }: Options): Estimate {
  const { centre, variance, thirdMoment, degreesOfFreedom } = moments;
  const error = Math.sqrt(variance);
  if (!bounds && (error === 0 || error * Math.sqrt(degreesOfFreedom) < RELATIVE_NOISE)) {
    return { reasonCode: 'analysis-constant-unbounded-data' };
  }
  const t = jStat.studentt.inv((1 + level) / 2, degreesOfFreedom);
  // The Cornish-Fisher term for skew. It only ever lengthens the side of the long tail.
  const skew = ((thirdMoment / variance) * (2 * t * t + 1)) / 6;
  const { min, max } = bounds ?? { min: -Infinity, max: Infinity };
  const restore = (value: number) => Math.min(max, Math.max(min, value * magnitude));
  const estimate = restore(moments.estimate);
  const lower = Math.min(estimate, restore(centre - t * error + Math.min(0, skew)));
  const upper = Math.max(estimate, restore(centre + t * error + Math.max(0, skew)));
  const representable = Number.isFinite(lower) && Number.isFinite(upper) && lower < upper;
  return representable ? { estimate, lower, upper } : { reasonCode: 'analysis-numeric-range-exceeded' };
}
