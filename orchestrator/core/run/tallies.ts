// Running totals for the report. None of them grows with the number of trials.
import type { Attempt } from '../../../schemas/record.js';
import type { Agreement, FailureGroup, StageUsage } from '../../../schemas/report.js';

type Total = NonNullable<StageUsage['inputTokens']>;

const plus = (total: Total | undefined, amount: number): Total => ({
  sum: (total?.sum ?? 0) + amount,
  reportedAttempts: (total?.reportedAttempts ?? 0) + 1,
});

export function addUsage(totals: StageUsage, { usage }: Attempt): void {
  totals.attempts++;
  if (!usage) return;
  for (const field of ['inputTokens', 'outputTokens', 'totalTokens'] as const) {
    if (usage[field] !== undefined) totals[field] = plus(totals[field], usage[field]);
  }
  if (usage.providerCost) {
    const { currency, amount } = usage.providerCost;
    totals.providerCost = {
      ...totals.providerCost,
      [currency]: plus(totals.providerCost?.[currency], amount),
    };
  }
}

const MAX_FAILURE_GROUPS = 200;

export class FailureTally {
  constructor(private readonly groups = new Map<string, { group: FailureGroup; coordinate: number }>()) {}

  copy(): FailureTally {
    return new FailureTally(new Map(this.groups));
  }

  add(failure: Omit<FailureGroup, 'count'>, coordinate: number): void {
    const keyOf = (code: string) =>
      JSON.stringify([
        failure.stage,
        failure.variantId,
        failure.metricId,
        code,
        failure.recovered,
        failure.simulatedUser,
      ]);
    // A service that invents a code for every call must not make the report grow.
    const code =
      this.groups.size < MAX_FAILURE_GROUPS || this.groups.has(keyOf(failure.code)) ? failure.code : 'other';
    const known = this.groups.get(keyOf(code));
    const example = known && known.coordinate < coordinate ? known : { group: failure, coordinate };
    this.groups.set(keyOf(code), {
      group: { ...example.group, code, count: (known?.group.count ?? 0) + 1 },
      coordinate: example.coordinate,
    });
  }

  list(): FailureGroup[] {
    return [...this.groups]
      .sort(([keyA, a], [keyB, b]) => b.group.count - a.group.count || (keyA < keyB ? -1 : 1))
      .map(([, { group }]) => group);
  }
}

export class AgreementTally {
  private readonly pairs = new Map<
    string,
    Record<'n' | 'same' | 'gap' | 'x' | 'y' | 'xx' | 'yy' | 'xy', number>
  >();

  add(metricId: string, readings: Record<string, number>): void {
    const members = Object.entries(readings).sort(([a], [b]) => (a < b ? -1 : 1));
    for (const [index, [first, x]] of members.entries()) {
      for (const [second, y] of members.slice(index + 1)) {
        const key = JSON.stringify([metricId, first, second]);
        const sums = this.pairs.get(key) ?? { n: 0, same: 0, gap: 0, x: 0, y: 0, xx: 0, yy: 0, xy: 0 };
        sums.n++;
        sums.same += Number(x === y);
        sums.gap += Math.abs(x - y);
        sums.x += x;
        sums.y += y;
        sums.xx += x * x;
        sums.yy += y * y;
        sums.xy += x * y;
        this.pairs.set(key, sums);
      }
    }
  }

  list(): Agreement[] {
    return [...this.pairs]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([key, { n, same, gap, x, y, xx, yy, xy }]) => {
        const [metricId, ...memberIds]: [string, string, string] = JSON.parse(key);
        const [spreadX, spreadY] = [xx - (x * x) / n, yy - (y * y) / n];
        const varies = Math.min(spreadX, spreadY) > 1e-9 * n;
        const correlation = varies
          ? Math.max(-1, Math.min(1, (xy - (x * y) / n) / Math.sqrt(spreadX * spreadY)))
          : undefined;
        return {
          metricId,
          memberIds,
          pairs: n,
          exactAgreement: same / n,
          meanAbsoluteDifference: gap / n,
          correlation,
        };
      });
  }
}
