import { expect, it } from 'vitest';
import { formatOf } from './numbers.js';

const plan = { evaluators: [{ metrics: [{ metricId: 'rate', valueType: 'boolean' }] }] };

it('never rounds a rate to nothing or to everything', () => {
  const { score, difference } = formatOf(plan, 'rate');
  expect([0, 0.00001, 0.5625, 0.99996, 1].map(score)).toEqual([
    '0.0%',
    '0.001%',
    '56.3%',
    '99.996%',
    '100.0%',
  ]);
  expect([0.0002, -0.0002, 0].map(difference)).toEqual(['+0.02', '-0.02', '0.0']);
});

it('gives other metrics three figures, or all their whole digits', () => {
  expect([0.00012345, 4.56789, 123.45, 1234567.8].map(formatOf(plan, 'other').score)).toEqual([
    '0.000123',
    '4.57',
    '123.5',
    '1234568',
  ]);
});
