// A metric's scale as people type it.

import { type Path, refuse } from '../../../schemas/errors.js';
import type { SealedMetric } from '../../../schemas/metric.js';
import { levelsOf } from '../../core/labels/agreement.js';
import { must } from '../../core/plan/checks.js';
import { boundsOf } from '../../core/plan/metrics.js';

const words = (value: number, list: string) => list.split(' ').map((word) => [word, value] as const);

/** A spreadsheet saves a truth value in its own language. */
const TRUTHS = [
  ...words(1, 'true t yes y wahr vrai verdadero vero waar verdadeiro'),
  ...words(0, 'false f no n falsch faux falso onwaar'),
];
/** These would be the wrong way round where lower is better. */
const PASSES = [...words(1, 'pass passed correct right'), ...words(0, 'fail failed incorrect wrong')];
const PREFERENCES = [...words(1, 'first a'), ...words(0, 'tie'), ...words(-1, 'second b')];

export function describeScale(metric: SealedMetric): { scale: string; choices: string[] } {
  if (metric.pairwise) return { scale: 'first, second or tie', choices: ['first', 'second', 'tie'] };
  if (metric.valueType === 'boolean') return { scale: 'yes or no', choices: ['yes', 'no'] };
  const { min, max } = must(boundsOf(metric));
  const best = metric.direction === 'lower-is-better' ? min : max;
  return {
    scale: `a number from ${min} to ${max}, where ${best} is best`,
    choices: levelsOf(metric).map(String),
  };
}

export function readLabel(text: string, metric: SealedMetric, path: Path): number {
  const { min, max } = must(boundsOf(metric));
  const typed = text.trim().toLowerCase().replace('−', '-');
  // "1,000" may be one or a thousand.
  const isNumber = /^[+-]?(\d+(\.\d*)?|\.\d+|\d+,\d{1,2}|0,\d+)$/.test(typed);
  const value = isNumber ? Number(typed.replace(',', '.')) : new Map(wordsFor(metric)).get(typed);
  const isWhole = metric.valueType === 'boolean' || metric.pairwise;
  if (value === undefined || value < min || value > max || (isWhole && !Number.isInteger(value)))
    refuse(path, `is not on the scale; write ${describeScale(metric).scale}`);
  return value + 0;
}

function wordsFor(metric: SealedMetric) {
  if (metric.pairwise) return PREFERENCES;
  const { min, max } = must(boundsOf(metric));
  if (min !== 0 || max !== 1) return [];
  return metric.direction === 'higher-is-better' ? [...TRUTHS, ...PASSES] : TRUTHS;
}
