// Prediction-powered inference (PPI++, arXiv 2311.01453), with pseudo-units that keep it honest on few labels.

import jStat from 'jstat';
import type { Bounds, Estimate, Interval } from './estimate.js';
import { mean } from './mean.js';

export interface Labelled {
  judge: number;
  people: number;
}

export interface Corrected extends Interval {
  /** What would remain of the half-width with no end of labels. */
  leastMargin: number;
}

/** The variance of a slope that could be anywhere from 0 to 1. */
const MAX_SLOPE_VARIANCE = 1 / 4;

/** People's mean, from the judge's value for every unit and their own for a random draw of those units. */
export function correctedInterval(
  judged: Float64Array,
  labelled: readonly Labelled[],
  { level, bounds: { min, max } }: { level: number; bounds: Bounds },
): Corrected | Exclude<Estimate, Interval> {
  if (labelled.length < 2) return { reasonCode: 'analysis-too-few-labels' };
  const z = jStat.normal.inv((1 + level) / 2, 0, 1);
  // They stand for the disagreements, and the extremes, that a small draw may have missed.
  const corners = [min, max].flatMap((judge) =>
    [min, max].map((people) => ({ judge, people, weight: z ** 2 / 8 })),
  );
  const points = [...labelled.map((unit) => ({ ...unit, weight: 1 })), ...corners];
  const sum = (term: (unit: Labelled) => number) =>
    points.reduce((total, point) => total + point.weight * term(point), 0);

  const size = sum(() => 1);
  const [judgeMean, peopleMean] = [sum(({ judge }) => judge) / size, sum(({ people }) => people) / size];
  const spread = sum(({ judge }) => (judge - judgeMean) ** 2);
  const fitted = sum(({ judge, people }) => (judge - judgeMean) * (people - peopleMean)) / spread;
  const slope = Math.min(1, Math.max(0, fitted));
  const residual =
    sum(({ judge, people }) => (people - peopleMean - slope * (judge - judgeMean)) ** 2) / (size - 2);

  const overall = mean(judged);
  const gap = overall - judgeMean;
  const judgeVariance =
    judged.reduce((total, value) => total + (value - overall) ** 2, 0) / (judged.length - 1);
  const ofSamples = (slope ** 2 * judgeVariance) / judged.length;
  const variance = residual / size + gap ** 2 * Math.min(residual / spread, MAX_SLOPE_VARIANCE) + ofSamples;
  const margin = jStat.studentt.inv((1 + level) / 2, size - 2) * Math.sqrt(variance);

  const clip = (value: number) => Math.min(max, Math.max(min, value));
  const centre = peopleMean + slope * gap;
  const estimate = clip(mean(labelled.map(({ judge, people }) => people + slope * (overall - judge))));
  return {
    estimate,
    lower: Math.min(estimate, clip(centre - margin)),
    upper: Math.max(estimate, clip(centre + margin)),
    leastMargin: z * Math.sqrt(ofSamples),
  };
}
