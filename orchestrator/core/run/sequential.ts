import { type Question, questionsOf, valueBounds } from '../analysis/questions.js';
import { UnitReader } from '../analysis/readings.js';
import { must } from '../plan/checks.js';
import { createAnytimeTest } from '../statistics/anytime.js';
import type { RunState } from './state.js';

const MIN_LEAD_UNITS = 32;

/**
 * Follows a run in its sealed order, whatever order results arrive in, and stops it once the verdict is
 * certain.
 */
export class SequentialMonitor {
  /** How many units had been counted when the verdict became certain. */
  stoppedAt: number | undefined;
  private countedUnits = 0;
  /** The coordinates of the next unit that are not known to be scored. */
  private awaited: number[] | undefined;
  private wake: (() => void) | undefined;
  private readonly question: Question;
  private readonly reader: UnitReader;
  /** Each boundary is tested twice: with missing readings at their lowest, and at their highest. */
  private readonly tests: Record<
    'low' | 'high',
    Record<'floor' | 'ceiling', ReturnType<typeof createAnytimeTest>>
  >;
  private readonly hasMargin: boolean;

  constructor(
    private readonly run: RunState,
    private readonly units: Uint32Array,
    {
      analysisId,
      threshold = 0,
      equivalence = 0,
    }: { analysisId: string; threshold?: number; equivalence?: number },
  ) {
    this.question = must(questionsOf(run.sealed.plan).find((question) => question.analysisId === analysisId));
    this.reader = new UnitReader(run.table, this.question);
    const options = { level: this.question.level, bounds: must(valueBounds(this.question)) };
    const pair = () => ({
      floor: createAnytimeTest(threshold - equivalence, options),
      ceiling: createAnytimeTest(threshold + equivalence, options),
    });
    this.tests = { low: pair(), high: pair() };
    this.hasMargin = equivalence > 0;
  }

  /** Holds calls back, so that little is spent past the point where the run stops. */
  waitForRoom(position: number): Promise<void> {
    return this.waitUntil(
      () => position < this.countedUnits + Math.max(MIN_LEAD_UNITS, this.countedUnits / 4),
    );
  }

  /** Until every unit before this position has been counted. */
  waitUntilCounted(position: number): Promise<void> {
    return this.waitUntil(() => position <= this.countedUnits);
  }

  private async waitUntil(isReady: () => boolean): Promise<void> {
    const { lifecycle } = this.run;
    while (!lifecycle.ending && !isReady())
      await lifecycle.waitFor(new Promise<void>((resolve) => (this.wake = resolve)));
  }

  /** Counts each unit whose turn has come and whose trials have all been scored. */
  advance(): void {
    const { low, high } = this.tests;
    for (let unit = this.next(); unit !== undefined; unit = this.next()) {
      this.countedUnits++;
      const reading = this.reader.contrast(unit, this.question);
      if (!reading) continue;
      for (const side of ['low', 'high'] as const)
        for (const test of Object.values(this.tests[side])) test.add(reading[side]);
      if (
        low.ceiling.above ||
        high.floor.below ||
        (this.hasMargin && low.floor.above && high.ceiling.below)
      ) {
        this.stoppedAt = this.countedUnits;
        this.run.lifecycle.end('draining', { status: 'completed' });
      }
    }
    this.wake?.();
  }

  private next(): number | undefined {
    const { table } = this.run;
    const unit = this.stoppedAt === undefined ? this.units[this.countedUnits] : undefined;
    if (unit === undefined) return undefined;
    this.awaited ??= table.design.trialsOf(unit);
    while (this.awaited.length > 0 && table.isScored(must(this.awaited.at(-1)))) this.awaited.pop();
    if (this.awaited.length > 0) return undefined;
    this.awaited = undefined;
    return unit;
  }
}
