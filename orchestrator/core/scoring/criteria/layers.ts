// How a trial's verdicts and rubric scores add up to its layers and their composite.
import type { Layer } from '../../../../schemas/assertion.js';
import type { Observation } from '../../../../schemas/record.js';
import { type Gap, isGap, notApplicable, observe } from '../observation.js';
import { type Weighted, weightedMean } from '../weights.js';

export type Verdict = boolean | Gap;

export const SUMMARY_METRICS = ['pass', 'fact', 'behavior', 'judge', 'composite'];
export const DIMENSION_PREFIX = 'rubric.';

export const NOT_APPLICABLE = notApplicable('criterion-not-applicable');

/** `range` holds the score whatever the unobserved parts would have been; it is absent if there are none. */
export type Score = { value: number; range?: [number, number] } | Gap;

export interface Part {
  layer: Layer | undefined;
  weight: number;
  verdict: Verdict;
}

const rounded = (value: number) => Math.round(value * 100) / 100;
const onScale = (share: number) => rounded(1 + 4 * share);

/** One observed failure decides it. Otherwise every part must have been observed. */
export function passOf(verdicts: readonly Verdict[]): Verdict {
  let pass: Verdict = verdicts.length > 0 ? true : NOT_APPLICABLE;
  for (const verdict of verdicts) {
    if (verdict === false) return false;
    if (pass === true) pass = verdict;
  }
  return pass;
}

export function assertionLayer(parts: readonly Part[], layer: Layer): Score {
  let passed = 0;
  let observed = 0;
  let unobserved = 0;
  let gap: Gap | undefined;
  for (const part of parts) {
    if (part.layer !== layer) continue;
    if (typeof part.verdict === 'boolean') {
      observed += part.weight;
      if (part.verdict) passed += part.weight;
    } else {
      unobserved += part.weight;
      gap ??= part.verdict;
    }
  }
  if (observed === 0) return gap ?? NOT_APPLICABLE;
  const value = onScale(passed / observed);
  if (!gap) return { value };
  const total = observed + unobserved;
  return { value, range: [onScale(passed / total), onScale((passed + unobserved) / total)] };
}

export function judgeLayer(dimensions: readonly { score: number | Gap; weight: number }[]): Score {
  const observed: Weighted[] = [];
  for (const { score, weight } of dimensions) {
    if (isGap(score)) return score;
    observed.push({ value: score, weight });
  }
  return observed.length > 0 ? { value: weightedMean(observed) } : NOT_APPLICABLE;
}

/** The mean of the observed layers. Its range takes in every layer that the sample declares. */
export function composite(layers: readonly Score[]): Score {
  let sum = 0;
  let low = 0;
  let high = 0;
  let observed = 0;
  let declared = 0;
  let gap: Gap | undefined;
  for (const layer of layers) {
    if (layer === NOT_APPLICABLE) continue;
    declared++;
    if (isGap(layer)) {
      gap ??= layer;
      low += 1;
      high += 5;
    } else {
      observed++;
      sum += layer.value;
      low += layer.range?.[0] ?? layer.value;
      high += layer.range?.[1] ?? layer.value;
    }
  }
  if (observed === 0) return gap ?? NOT_APPLICABLE;
  const value = rounded(sum / observed);
  return low === high ? { value } : { value, range: [rounded(low / declared), rounded(high / declared)] };
}

export function observeScore(metricId: string, score: Score): Observation {
  if (isGap(score)) return observe(metricId, score);
  const observation = observe(metricId, score.value);
  if (score.range) observation.range = score.range;
  return observation;
}
