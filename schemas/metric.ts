import type { Static } from '@sinclair/typebox';
import { Type } from '@sinclair/typebox';
import { choice, count, id, integer, list, literal, number, optional, strict, text } from './fields.js';

export const Direction = choice('higher-is-better', 'lower-is-better');
export type Direction = Static<typeof Direction>;

export const Metric = strict({
  metricId: id,
  valueType: choice('numeric', 'boolean', 'categorical', 'text', 'ranking'),
  direction: optional(Direction, 'Required for numeric and boolean metrics, and not allowed for others.'),
  scale: optional(
    strict({ min: optional(number), max: optional(number) }),
    'A value outside it is invalid, not clamped.',
  ),
  cap: optional(
    number,
    'A larger value counts as this one. With a lower bound, it makes the metric bounded.',
  ),
  floor: optional(number, 'A smaller value counts as this one.'),
  quantile: optional(
    Type.Number({ exclusiveMinimum: 0, exclusiveMaximum: 1 }),
    'Its intervals are for this quantile, such as 0.95, and not for the mean.',
  ),
  unit: optional(text, 'For display only.'),
});
export type Metric = Static<typeof Metric>;

/** A metric in a plan, where an evaluator may say more of how it is read. */
export const SealedMetric = strict({
  ...Metric.properties,
  reducer: optional(
    strict({ reducerKind: choice('pass-at-k', 'pass-all-k'), k: integer(1) }),
    "How a sample's trials become one score. Default: their mean.",
  ),
  classes: optional(list(text), 'Of a classifier, on the metric that says whether it was right.'),
  ratio: optional(
    strict({
      sourceMetricId: id,
      statistic: choice('precision', 'recall', 'f1'),
      classIndex: optional(count, "Into the source's `classes`. Absent for the mean over all classes."),
    }),
    'It is a ratio of counts over all the samples, so no trial has a value of its own.',
  ),
  pairwise: optional(
    literal(true),
    'Each variant is judged against the first, from -1 to 1. The first has 0.',
  ),
});
export type SealedMetric = Static<typeof SealedMetric>;
