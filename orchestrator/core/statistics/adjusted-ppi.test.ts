import fc from 'fast-check';
import { expect, test } from 'vitest';
import { correctedInterval } from './adjusted-ppi.js';
import { meanInterval } from './adjusted-t.js';

const options = { level: 0.95, bounds: { min: 0, max: 1 } };
const times = (count, people, judge) => Array(count).fill({ people, judge });
const ends = ({ lower, upper }) => [lower, upper].map((end) => Number(end.toFixed(4)));

function correct(labelled, passes, unlabelled) {
  const rest = Array.from({ length: unlabelled }, (_, at) => Number(at < passes));
  return correctedInterval(
    Float64Array.from([...labelled.map(({ judge }) => judge), ...rest]),
    labelled,
    options,
  );
}

test('gives the check values of the method', () => {
  const mixed = [...times(14, 0, 0), ...times(2, 0, 1), ...times(5, 1, 0), ...times(29, 1, 1)];
  const values = Float64Array.from(mixed, ({ people }) => people);
  expect(ends(meanInterval({ values }, options))).toEqual([0.5414, 0.8053]);
  expect(ends(correct(mixed, 600, 950))).toEqual([0.5826, 0.7841]);
  expect(ends(correct(times(20, 1, 1), 960, 980))).toEqual([0.8828, 1]);
});

test('always has a width, within the bounds and around its estimate', () => {
  const unit = fc.record({ judge: fc.constantFrom(0, 0.25, 1), people: fc.constantFrom(0, 0.5, 1) });
  fc.assert(
    fc.property(fc.array(unit, { minLength: 2 }), fc.nat(50), fc.nat(50), (labelled, passes, unlabelled) => {
      const { estimate, lower, upper } = correct(labelled, passes, unlabelled);
      expect(0 <= lower && lower <= estimate && estimate <= upper && upper <= 1 && lower < upper).toBe(true);
    }),
    { seed: 1 },
  );
});
