/** The least and the most that a value can be. */
export interface Bounds {
  min: number;
  max: number;
}

/** Of one value minus another. */
export function differenceBounds({ min, max }: Bounds): Bounds {
  return { min: min - max, max: max - min };
}

/** One value per independent unit: a sample or a cluster, with its trials already averaged. */
export interface Units {
  values: Float64Array;
  /** Each unit's stratum, numbered from 0. Absent without strata. */
  strata?: Uint32Array;
}

export interface Interval {
  estimate: number;
  lower: number;
  upper: number;
}

/** An interval, or the reason that the data cannot support one. */
export type Estimate = Interval | { reasonCode: string };
