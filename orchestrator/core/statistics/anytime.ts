import type { Bounds, Estimate } from './estimate.js';
import { magnitudeOf, meanOf } from './strata.js';

// Testing by betting. A gambler stakes part of its wealth on each value lying beyond a boundary, at odds
// that are fair if the mean is the boundary. Unless the mean does lie beyond, the chance that its wealth
// EVER grows by a factor k is at most 1/k (Ville's inequality), so looking after every value is free.

interface Options {
  level: number;
  bounds: Bounds;
}

export interface AnytimeTest {
  add(value: number): void;
  /** Whether `anytimeInterval` of the values so far lies wholly above the boundary. */
  readonly above: boolean;
  /** Whether it lies wholly below. */
  readonly below: boolean;
}

// The best stake depends on the unknown effect, so the wealth is split between purses with fixed stakes.
// Fixed stakes also make wealth monotone in the boundary, which is what lets a search find the interval.
const STAKES = Float64Array.of(0.85, 0.55, 0.3, 0.15, 0.07, 0.03, 0.01, 0.003);
// Bold purses start richer: they win on clear effects, where each value saved counts most.
const ROOTS = STAKES.map(Math.sqrt);
const PURSES = ROOTS.map((root) => root / ROOTS.reduce((sum, each) => sum + each));
const RUINED = 1e-30;
const SEARCH_STEPS = 30;

/**
 * A run that may stop early gives a fifth of its error rate to the bets, and the rest to the fixed test at its
 * end. Both hold together, so the level is kept, and a close call loses almost no power.
 */
export function shareLevel(level: number): { early: number; final: number } {
  return { early: 1 - (1 - level) / 5, final: 1 - (4 * (1 - level)) / 5 };
}

/** The wealth at which a bet has won. Each direction gets half of the error rate. */
const goalOf = (level: number) => 2 / (1 - level);

/** Compares the population mean with a boundary, in constant time a value. Valid whenever it is stopped. */
export function createAnytimeTest(boundary: number, { level, bounds }: Options): AnytimeTest {
  const up = new Gambler(bounds.min, bounds.max, boundary, goalOf(level));
  const down = new Gambler(bounds.max, bounds.min, boundary, goalOf(level));
  let excess = 0;
  return {
    add(value) {
      up.bet(value);
      down.bet(value);
      excess += value - boundary;
    },
    get above() {
      return up.won && !down.won && excess > 0;
    },
    get below() {
      return down.won && !up.won && excess < 0;
    },
  };
}

/** The boundaries that no prefix of the values rules out: an interval that is valid at any stopping time. */
export function anytimeInterval(values: Float64Array, { level, bounds }: Options): Estimate {
  if (values.length === 0) return { reasonCode: 'analysis-no-observed-values' };
  if (!Number.isFinite(bounds.max - bounds.min)) return { reasonCode: 'analysis-numeric-range-exceeded' };
  const magnitude = magnitudeOf([{ values, share: 1 }]);
  const estimate = Math.min(bounds.max, Math.max(bounds.min, meanOf(values, magnitude) * magnitude));
  const ends = [
    firstStanding(values, bounds.min, bounds.max, level),
    firstStanding(values, bounds.max, bounds.min, level),
  ];
  // Early and late values can contradict each other, so that the ends cross or pass the estimate. The
  // interval then spans all three, and excludes only what none of them disputes.
  return { estimate, lower: Math.min(estimate, ...ends), upper: Math.max(estimate, ...ends) };
}

/** The first boundary, going from one bound to the other, that the values do not rule out. */
function firstStanding(values: Float64Array, from: number, to: number, level: number): number {
  const falls = (boundary: number) => {
    const gambler = new Gambler(from, to, boundary, goalOf(level));
    for (let index = 0; index < values.length && !gambler.won; index++) gambler.bet(values[index] ?? from);
    return gambler.won;
  };
  if (!falls(from)) return from;
  let fallen = from;
  let standing = to;
  for (let step = 0; step < SEARCH_STEPS; step++) {
    const middle = fallen + (standing - fallen) / 2;
    if (middle === fallen) break;
    if (falls(middle)) fallen = middle;
    else standing = middle;
  }
  return standing;
}

/** Bets that the mean lies beyond the boundary, as seen from the bound `from` looking to the bound `to`. */
export class Gambler {
  won = false;
  wealth = 1;
  private readonly purses = PURSES.slice();
  private firstPurse = 0;
  private readonly price: number;

  constructor(
    private readonly from: number,
    private readonly to: number,
    boundary: number,
    private readonly goal = Infinity,
  ) {
    this.price = (boundary - from) / (to - from);
  }

  bet(value: number): void {
    // No mean can lie at or short of a boundary that is outside the bounds.
    if (this.price < 0) this.won = true;
    if (this.won) return;
    const position = Math.min(1, Math.max(0, (value - this.from) / (this.to - this.from)));
    const gain = position / Math.max(this.price, Number.EPSILON) - 1;
    let wealth = 0;
    for (let index = this.firstPurse; index < STAKES.length; index++) {
      const purse = (this.purses[index] ?? 0) * (1 + (STAKES[index] ?? 0) * gain);
      this.purses[index] = purse;
      wealth += purse;
    }
    this.wealth = wealth;
    this.won = wealth >= this.goal;
    // Giving up a ruined purse can only make the test more cautious, and saves most of the work.
    if ((this.purses[this.firstPurse] ?? 1) < RUINED) this.firstPurse++;
  }
}
