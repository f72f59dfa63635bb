import type { CallRecord, ScoreRecord, Stage } from '../../../schemas/record.js';
import { isTurn } from '../../../schemas/record.js';
import type { StageUsage } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import type { Sealed } from '../plan/seal.js';
import { ReuseTally } from '../reuse/reuse-tally.js';
import type { ScoringStatus } from '../table/coverage.js';
import { PriceTally } from './price-tally.js';
import { RecordDigests } from './record-digests.js';
import { AgreementTally, addUsage, FailureTally } from './tallies.js';

/** What a report says beyond the score table. Live, replayed and reused records all come through here. */
export class Totals {
  /** Of calls. Scores that are lacking are read from the table. */
  readonly failures = new FailureTally();
  readonly agreement = new AgreementTally();
  readonly prices = new PriceTally();
  readonly reuse: ReuseTally;
  readonly evaluationUsage: StageUsage = { attempts: 0 };
  readonly variants: { usage: StageUsage; rateLimitedMs?: number }[];
  readonly digests: Record<Stage, RecordDigests>;
  readonly failed: Record<Stage, number> = { execution: 0, evaluation: 0 };
  /** Trials that have been scored, and how many of those lack a score because something failed. */
  readonly progress = { completed: 0, failed: 0 };

  constructor({ design, plan }: Sealed) {
    const size = design.coordinateCount;
    this.reuse = new ReuseTally(plan);
    this.variants = plan.variants.map(() => ({ usage: { attempts: 0 } }));
    this.digests = { execution: new RecordDigests(size), evaluation: new RecordDigests(size) };
  }

  /** Takes the record that stands for a call, once. */
  addCall(record: CallRecord): void {
    const { stage, coordinate, variantId, sampleId, callStatus, attempts } = record;
    const variant = must(this.variants[coordinate % this.variants.length]);
    const last = must(attempts.at(-1));
    for (const attempt of attempts) {
      const { error, rateLimitedMs } = attempt;
      addUsage(this.usageOf(stage, coordinate), attempt);
      if (rateLimitedMs && stage === 'execution')
        variant.rateLimitedMs = (variant.rateLimitedMs ?? 0) + rateLimitedMs;
      if (!error || (attempt !== last && callStatus !== 'completed')) continue;
      const recovered = attempt !== last || undefined;
      const simulatedUser = (stage === 'evaluation' && isTurn(record)) || undefined;
      this.failures.add(
        { stage, variantId, code: error.code, simulatedUser, recovered, exampleSampleId: sampleId },
        coordinate,
      );
    }
    if (stage === 'execution' && callStatus === 'failed') this.failed.execution++;
    if (stage === 'execution') this.prices.add(record);
    this.reuse.add(record);
  }

  /** A call that went out and was never heard of again may have been paid for. */
  addLost(stage: Stage, coordinate: number): void {
    this.usageOf(stage, coordinate).attempts++;
  }

  addScore({ observations, reusedCalls = [] }: ScoreRecord, status: ScoringStatus): void {
    for (const call of reusedCalls) this.addCall(call);
    for (const { metricId, readings } of observations) if (readings) this.agreement.add(metricId, readings);
    if (status === 'failed') this.failed.evaluation++;
    this.progress.completed++;
    if (status !== 'completed') this.progress.failed++;
  }

  private usageOf(stage: Stage, coordinate: number): StageUsage {
    return stage === 'execution'
      ? must(this.variants[coordinate % this.variants.length]).usage
      : this.evaluationUsage;
  }
}
