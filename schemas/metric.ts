import type { Static } from '@sinclair/typebox';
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
  unit: optional(text, 'For display only.'),
});
export type Metric = Static<typeof Metric>;
