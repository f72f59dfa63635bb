import type { Static } from '@sinclair/typebox';
import { Type } from '@sinclair/typebox';
import { choice, id, number, optional, strict, text } from './fields.js';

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
