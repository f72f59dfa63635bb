import type { LabelSummary } from '../../../schemas/labels.js';
import type { SealedMetric } from '../../../schemas/metric.js';
import { must } from '../plan/checks.js';
import { boundsOf } from '../plan/metrics.js';
import { mean } from '../statistics/mean.js';

type Agreement = NonNullable<LabelSummary['agreement']>;
type Trial = Agreement['disagreements'][number];

const MAX_DISAGREEMENTS = 100;

/** The values that a label is offered as: a short scale's whole numbers, or else five even steps. */
export function levelsOf(metric: SealedMetric): number[] {
  const { min, max } = must(boundsOf(metric));
  const range = max - min;
  const isShort = Number.isInteger(min) && Number.isInteger(max) && range >= 2 && range <= 10;
  const steps = metric.valueType === 'boolean' ? 1 : isShort ? range : 4;
  return Array.from({ length: steps + 1 }, (_, step) => min + (range * step) / steps);
}

export function measureAgreement(metric: SealedMetric, trials: readonly Trial[]): Agreement | undefined {
  if (trials.length === 0) return undefined;
  const levels = levelsOf(metric);
  // A value halfway between two levels, as from two people who differ, is a level of its own.
  const round = (value: number) => {
    const least = Math.min(...levels.map((level) => Math.abs(level - value)));
    return mean(levels.filter((level) => Math.abs(level - value) === least));
  };
  const cells = new Map<string, Agreement['confusion'][number]>();
  for (const trial of trials) {
    const [judge, people] = [round(trial.judge), round(trial.people)];
    const key = `${judge} ${people}`;
    cells.set(key, { judge, people, count: (cells.get(key)?.count ?? 0) + 1 });
  }
  const confusion = [...cells.values()].sort((a, b) => a.people - b.people || a.judge - b.judge);
  const shareOf = (counts: (cell: (typeof confusion)[number]) => boolean) =>
    confusion.reduce((sum, cell) => sum + (counts(cell) ? cell.count : 0), 0) / trials.length;
  const share = shareOf(({ judge, people }) => judge === people);
  const byChance = [...new Set(confusion.map(({ judge }) => judge))].reduce(
    (sum, level) => sum + shareOf(({ judge }) => judge === level) * shareOf(({ people }) => people === level),
    0,
  );
  const excess = ({ judge, people }: Trial) => judge - people;
  return {
    trials: trials.length,
    share,
    kappa: byChance < 1 ? (share - byChance) / (1 - byChance) : undefined,
    confusion,
    bias: [...new Set(trials.map(({ variantId }) => variantId))].map((variantId) => ({
      variantId,
      mean: mean(trials.filter((trial) => trial.variantId === variantId).map(excess)),
    })),
    disagreements: trials
      .filter(({ judge, people }) => round(judge) !== round(people))
      .sort((a, b) => Math.abs(excess(b)) - Math.abs(excess(a)))
      .slice(0, MAX_DISAGREEMENTS),
  };
}
