import type { Estimate, Units } from './estimate.js';

/** A stratum's units, and its share of the population. An arm's shares add up to 1. */
export interface Stratum {
  values: Float64Array;
  share: number;
}

type Reason = Extract<Estimate, { reasonCode: string }>;

/** The strata of a single series, each with its observed share. */
export function stratify(units: Units): Stratum[] | Reason {
  const count = units.values.length;
  if (count === 0) return { reasonCode: 'analysis-no-observed-values' };
  if (count === 1) return { reasonCode: 'analysis-insufficient-resampling-units' };
  return weigh(group(units));
}

/** The strata of two independent arms: with the planned shares if given, else each with its own. */
export function stratifyArms(
  control: Units,
  treatment: Units,
  shares?: readonly number[],
): [control: Stratum[], treatment: Stratum[]] | Reason {
  const counts = [control.values.length, treatment.values.length];
  if (Math.max(...counts) === 0) return { reasonCode: 'analysis-no-observed-values' };
  if (Math.min(...counts) < 2) return { reasonCode: 'analysis-insufficient-resampling-units-per-arm' };
  const first = group(control);
  const second = group(treatment);
  if (!shares || !control.strata || !treatment.strata) return [weigh(first), weigh(second)];
  if (first.size !== second.size || [...first.keys()].some((stratum) => !second.has(stratum))) {
    return { reasonCode: 'analysis-unpaired-bootstrap-strata-not-shared' };
  }
  if (shares.some((share, stratum) => share > 0 && !first.has(stratum))) {
    return { reasonCode: 'analysis-unpaired-bootstrap-planned-strata-not-observed' };
  }
  return [weigh(first, shares), weigh(second, shares)];
}

/**
 * The power of two nearest below the largest magnitude. Dividing by it is exact, and keeps sums and
 * squares from overflowing or vanishing.
 */
export function magnitudeOf(strata: readonly Stratum[], atLeast = 0): number {
  let largest = atLeast;
  for (const { values } of strata) {
    for (let index = 0; index < values.length; index++) {
      largest = Math.max(largest, Math.abs(values[index] ?? 0));
    }
  }
  return largest === 0 ? 1 : 2 ** Math.min(1023, Math.floor(Math.log2(largest)));
}

/** A spread below this fraction of the values' magnitude is rounding error, not variation. */
export const RELATIVE_NOISE = 1e-13;

/** The mean in multiples of `magnitude`. Equal values give exactly that value. */
export function meanOf(values: Float64Array, magnitude: number): number {
  let sum = 0;
  let constant = true;
  for (let index = 0; index < values.length; index++) {
    sum += (values[index] ?? 0) / magnitude;
    constant &&= values[index] === values[0];
  }
  return constant ? (values[0] ?? 0) / magnitude : sum / values.length;
}

/** The share-weighted mean in multiples of `magnitude`. */
export function weightedMeanOf(strata: readonly Stratum[], magnitude: number): number {
  return strata.reduce((sum, { values, share }) => sum + share * meanOf(values, magnitude), 0);
}

function group({ values, strata }: Units): Map<number, Float64Array> {
  if (!strata) return new Map([[0, values]]);
  const groups = new Map<number, number[]>();
  values.forEach((value, index) => {
    const stratum = strata[index] ?? 0;
    const members = groups.get(stratum);
    if (members) members.push(value);
    else groups.set(stratum, [value]);
  });
  return new Map([...groups].map(([stratum, members]) => [stratum, Float64Array.from(members)]));
}

function weigh(groups: Map<number, Float64Array>, shares?: readonly number[]): Stratum[] {
  const strata = [...groups].map(([stratum, values]) => ({
    values,
    share: shares ? (shares[stratum] ?? 0) : values.length,
  }));
  const total = strata.reduce((sum, { share }) => sum + share, 0);
  return strata.map(({ values, share }) => ({ values, share: share / total }));
}
