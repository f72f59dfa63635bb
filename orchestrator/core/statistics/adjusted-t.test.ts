import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { differenceInterval, growthToExclude, meanInterval } from './adjusted-t.js';
import { createRandom } from './random.js';

const level = 0.95;
const RATE = { min: 0, max: 1 };
const PAIRED = { min: -1, max: 1 };
const units = (values, strata?) => ({
  values: Float64Array.from(values),
  strata: strata && Uint32Array.from(strata),
});
const repeat = (value, count) => Array(count).fill(value);
const passes = (count, of) => units([...repeat(1, count), ...repeat(0, of - count)]);
const width = ({ lower, upper }) => upper - lower;
const ends = (lower, upper, digits = 6) => ({
  lower: expect.closeTo(lower, digits),
  upper: expect.closeTo(upper, digits),
});

describe('agrees with scipy 1.10 and statsmodels 0.13', () => {
  const symmetric = units([1.5, 2.25, 4, 5, 6, 7.75, 8.5]);

  // scipy.stats.t.interval
  test.each([
    [0.8, 3.566686145221634, 6.4333138547783655],
    [0.95, 2.5640363575735425, 7.435963642426458],
    [0.99, 1.3091601067197218, 8.690839893280279],
  ])('unbounded data without skew gets the t interval at %f', (level, lower, upper) => {
    expect(meanInterval(symmetric, { level })).toMatchObject({ estimate: 5, ...ends(lower, upper) });
  });

  test('so do 100,000 units', () => {
    expect(meanInterval(passes(50_000, 100_000), { level })).toMatchObject(
      ends(0.4969009718335747, 0.5030990281664254, 9),
    );
  });

  // CompareMeans.tconfint_diff(usevar='unequal')
  test("independent arms get Welch's interval", () => {
    expect(differenceInterval(symmetric, units([3, 7, 11, 15, 19]), { level })).toMatchObject(
      ends(-1.7073214748299197, 13.70732147482992),
    );
  });

  // DescrStatsW.tconfint_mean, with each bound added to the data at weight z²/4
  const ratings = [3, 4, 4, 5, 2, 4, 3, 5, 4, 4, 3, 4];
  const gsm8k = [...repeat(1, 360), ...repeat(-1, 76), ...repeat(0, 883)];
  test.each([
    ['ratings', ratings, 0.95, { min: 1, max: 5 }, 2.9845942184799132, 4.308441474507616],
    ['ratings at 99%', ratings, 0.99, { min: 1, max: 5 }, 2.6271744841990325, 4.547955971400413],
    ['the GSM8K pair', gsm8k, 0.95, PAIRED, 0.1861596112963134, 0.24384348226824334],
    ['ten identical pairs', repeat(0, 10), 0.95, PAIRED, -0.26758251050228443, 0.26758251050228443],
  ])('bounded data gets the weighted t interval: %s', (_, values, level, bounds, lower, upper) => {
    expect(meanInterval(units(values), { level, bounds })).toMatchObject(ends(lower, upper));
  });

  test("bounded arms get the weighted Welch's interval", () => {
    expect(differenceInterval(passes(4, 12), passes(15, 20), { level, bounds: RATE })).toMatchObject(
      ends(0.03256404691624182, 0.7109664175934549),
    );
  });

  // confint_proportions_2indep(method='agresti-caffo')
  test('large arms of rates come close to Agresti-Caffo', () => {
    expect(differenceInterval(passes(458, 1319), passes(742, 1319), { level, bounds: RATE })).toMatchObject(
      ends(0.1779077407153882, 0.2520695492164816, 4),
    );
  });
});

test.each([
  [0.9, 0.84],
  [0.95, 0.92],
  [0.99, 0.98],
])('at level %f, the exact coverage of every rate is at least %f', (level, floor) => {
  for (const n of [2, 5, 10, 20, 50, 200]) {
    const intervals = Array.from({ length: n + 1 }, (_, k) =>
      meanInterval(passes(k, n), { level, bounds: RATE }),
    );
    for (let rate = 0.001; rate < 0.5; rate += 0.001) {
      let chance = (1 - rate) ** n;
      let coverage = 0;
      intervals.forEach(({ lower, upper }, k) => {
        if (lower <= rate && rate <= upper) coverage += chance;
        chance *= ((n - k) / (k + 1)) * (rate / (1 - rate));
      });
      expect(coverage, `n ${n}, rate ${rate}`).toBeGreaterThan(floor);
    }
  }
});

test('a bounded interval has width, stays in bounds and contains its estimate', () => {
  const unit = fc.tuple(
    fc.oneof(fc.constantFrom(1, 5), fc.double({ min: 1, max: 5, noNaN: true })),
    fc.nat(3),
  );
  const levels = fc.double({ min: 0.01, max: 0.99999, noNaN: true });
  fc.assert(
    fc.property(fc.array(unit, { minLength: 2 }), levels, (rows, level) => {
      const data = units(
        rows.map(([value]) => value),
        rows.map(([, stratum]) => stratum),
      );
      const { estimate, lower, upper } = meanInterval(data, { level, bounds: { min: 1, max: 5 } });
      expect(estimate).toBeCloseTo(data.values.reduce((a, b) => a + b) / rows.length, 12);
      expect(1 <= lower && lower <= estimate && estimate <= upper && upper <= 5 && lower < upper).toBe(true);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('any finite values give finite ends or a reason', () => {
  const values = fc.array(fc.double({ noNaN: true, noDefaultInfinity: true }));
  fc.assert(
    fc.property(values, values, (a, b) => {
      for (const result of [
        meanInterval(units(a), { level }),
        differenceInterval(units(a), units(b), { level }),
      ]) {
        expect('reasonCode' in result || Object.values(result).every(Number.isFinite)).toBe(true);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([1e-200, 1e200])('values of the order %d get the same interval, to scale', (scale) => {
  const values = [1, 2, 3, 10];
  const scaled = meanInterval(units(values.map((value) => value * scale)), { level });
  expect(scaled.upper / scale).toBeCloseTo(meanInterval(units(values), { level }).upper, 9);
});

test('skew lengthens the side of the long tail', () => {
  const { estimate, lower, upper } = meanInterval(units([1, 1, 2, 2, 3, 30]), { level });
  expect(upper - estimate).toBeGreaterThan(1.2 * (estimate - lower));
});

test.each([
  [[], 'analysis-no-observed-values'],
  [[3], 'analysis-insufficient-resampling-units'],
  [repeat(0, 5), 'analysis-constant-unbounded-data'],
  [repeat(0.1, 1000), 'analysis-constant-unbounded-data'],
  [[0.3, 0.1 + 0.2, 0.3], 'analysis-constant-unbounded-data'],
  [[1.7e308, -1.7e308], 'analysis-numeric-range-exceeded'],
])('case %# gives no interval', (values, reasonCode) => {
  expect(meanInterval(units(values), { level })).toEqual({ reasonCode });
});

test('two constant unbounded arms give no interval, however far apart', () => {
  expect(differenceInterval(units([1, 1]), units([9, 9]), { level })).toEqual({
    reasonCode: 'analysis-constant-unbounded-data',
  });
});

test.each([
  ['identical pairs', repeat(0, 10), PAIRED, 0.01],
  ['a perfect score', repeat(1, 10), RATE, 0.99],
  ['a small gain', [...repeat(1, 6), ...repeat(-1, 5), ...repeat(0, 29)], PAIRED, 0],
  ['unbounded data', Array.from({ length: 200 }, (_, index) => index), undefined, 99],
])('the growth foretold for %s is about what it takes', (_, values, bounds, target) => {
  const options = { level, bounds };
  const growth = growthToExclude(target, meanInterval(units(values), options), values.length, options);
  const excludes = (copies) => {
    const { lower, upper } = meanInterval(units(repeat(values, Math.round(copies)).flat()), options);
    return target < lower || target > upper;
  };
  expect([excludes(growth * 0.9), excludes(growth * 1.1)]).toEqual([false, true]);
});

describe('strata', () => {
  const values = [1, 2, 3, 2, 11, 12, 13, 12];
  const plain = width(meanInterval(units(values), { level }));

  test('remove the variation between them', () => {
    expect(width(meanInterval(units(values, [0, 0, 0, 0, 1, 1, 1, 1]), { level }))).toBeLessThan(plain / 5);
  });

  test('of one unit never narrow the interval', () => {
    expect(width(meanInterval(units(values, [0, 1, 2, 3, 4, 5, 6, 7]), { level }))).toBeGreaterThan(plain);
  });

  test('keep the level when they are tiny', () => {
    const random = createRandom('tiny strata');
    const strata = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9];
    const truth = strata.reduce((sum, stratum) => sum + stratum / 10, 0) / strata.length;
    let covered = 0;
    for (let run = 0; run < 1000; run++) {
      const scores = strata.map((stratum) => +(random() < stratum / 10));
      const { lower, upper } = meanInterval(units(scores, strata), { level, bounds: RATE });
      covered += +(lower <= truth && truth <= upper);
    }
    expect(covered).toBeGreaterThan(940);
  });

  test('take their planned shares, so that a lopsided allocation fakes no effect', () => {
    const control = units([0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 1, 1]);
    const treatment = units([0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1]);
    const options = { level, bounds: RATE, stratumShares: [0.5, 0.5] };
    expect(differenceInterval(control, treatment, options).estimate).toBe(0);
  });

  test.each([
    [[0], [0.5, 0.5], 'analysis-insufficient-resampling-units-per-arm'],
    [[0, 0], [0.5, 0.5], 'analysis-unpaired-bootstrap-strata-not-shared'],
    [[0, 1], [0.4, 0.4, 0.2], 'analysis-unpaired-bootstrap-planned-strata-not-observed'],
  ])('%j in one arm, with shares %j, give %s', (strata, stratumShares, reasonCode) => {
    expect(
      differenceInterval(units([1, 2], [0, 1]), units(strata, strata), { level, stratumShares }),
    ).toEqual({
      reasonCode,
    });
  });
});
