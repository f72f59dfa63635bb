// The best of several variants, by betting on each ordered pair. Only the best variant's fall is an error, and
// the mean wealth of the bets against it is one fair game, so no correction for the number of variants is needed.

import { Gambler } from './anytime.js';

interface Options {
  /** The chance of a wrong winner that the race may take. */
  errorRate: number;
  /** A winner may be worse than the best by this much. */
  margin: number;
  /** Of the metric's scale. */
  width: number;
}

/** The race's share of the error rate. The rest is kept for a fixed test among those that are left at the end. */
export const RACE_SHARE = 0.9;

export class Race {
  /** The variants that are still in it. */
  readonly contenders: Set<number>;
  winner: number | undefined;
  /** By the variant that a bet favours, and then by its rival. */
  private readonly ahead: Gambler[][];
  private readonly within: Gambler[][] | undefined;
  private readonly dropAt: number;

  constructor(count: number, { errorRate, margin, width }: Options) {
    const variants = Array.from({ length: count }, (_, variant) => variant);
    const pairs = (boundary: number, goal?: number) =>
      variants.map(() => variants.map(() => new Gambler(-width, width, boundary, goal)));
    const share = margin > 0 ? errorRate / 2 : errorRate;
    this.contenders = new Set(variants);
    this.ahead = pairs(0);
    // Any of the others could be wrongly shown to be within the margin of the best.
    this.within = margin > 0 ? pairs(-margin, (count - 1) / share) : undefined;
    // Of two equal variants either could fall, so two share the rate as a two-sided test does.
    this.dropAt = Math.max(2, count - 1) / share;
  }

  /** `lead` gives the least by which one variant beat another on this unit, or undefined if they cannot be paired. */
  add(lead: (variant: number, rival: number) => number | undefined): void {
    const { contenders, ahead, within } = this;
    for (const variant of contenders) {
      for (const rival of contenders) {
        const value = variant === rival ? undefined : lead(variant, rival);
        if (value === undefined) continue;
        ahead[variant]?.[rival]?.bet(value);
        within?.[variant]?.[rival]?.bet(value);
      }
    }
    for (const variant of contenders) {
      const against = ahead.reduce(
        (sum, bets, rival) => sum + (rival === variant ? 0 : (bets[variant]?.wealth ?? 0)),
        0,
      );
      if (against >= this.dropAt && contenders.size > 1) contenders.delete(variant);
    }
    const left = [...contenders];
    this.winner = left.find((variant) =>
      left.every((rival) => rival === variant || within?.[variant]?.[rival]?.won),
    );
  }
}

/** The level of each paired interval when one fixed test picks the best of `count`. */
export function pairLevel(errorRate: number, count: number): number {
  return 1 - errorRate / (count - 1);
}
