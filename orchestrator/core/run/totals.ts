import type { CallRecord, ScoreRecord, Stage } from '../../../schemas/record.js';
import type {
  EvaluationBundle,
  ExecutionCoverage,
  FailureGroup,
  Report,
  StageUsage,
} from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import type { Design } from '../plan/design.js';
import { metricsOf } from '../plan/metrics.js';
import type { Sealed } from '../plan/seal.js';
import { mean } from '../statistics/mean.js';
import { quantile } from '../statistics/quantile.js';
import { Column, countedStatus } from '../table/column.js';
import { RecordDigests } from './record-digests.js';
import { AgreementTally, addUsage, FailureTally } from './tallies.js';

const EXECUTION = ['notStarted', 'succeeded', 'failed', 'cancelled'] as const;
const EXECUTION_CODES = { completed: 1, failed: 2, cancelled: 3 } as const;
const SCORING = ['notStarted', 'completed', 'failed', 'sourceUnavailable'] as const;

/**
 * What a run keeps in memory: a few numbers for each trial.
 * Live, replayed and reused records all come through here.
 */
export class Ledger {
  readonly columns: Map<string, Column>;
  readonly failures = new FailureTally();
  readonly agreement = new AgreementTally();
  readonly evaluationUsage: StageUsage = { attempts: 0 };
  readonly executionUsage: StageUsage[];
  /** By variant. */
  readonly rateLimitedMs: (number | undefined)[] = [];
  readonly digests: Record<Stage, RecordDigests>;
  readonly failed: Record<Stage, number> = { execution: 0, evaluation: 0 };
  /** Trials that have been scored, and how many of those lack a score because something failed. */
  readonly progress = { completed: 0, failed: 0 };

  private readonly design: Design;
  private readonly executed: Uint8Array;
  private readonly scored: Uint8Array;
  private readonly latencyMs: Float32Array;

  constructor({ design, plan }: Sealed) {
    const size = design.coordinateCount;
    this.design = design;
    this.columns = new Map(metricsOf(plan).map(({ metricId }) => [metricId, new Column(size)]));
    this.executionUsage = plan.variants.map(() => ({ attempts: 0 }));
    this.executed = new Uint8Array(size);
    this.scored = new Uint8Array(size);
    this.latencyMs = new Float32Array(size);
    this.digests = { execution: new RecordDigests(size), evaluation: new RecordDigests(size) };
  }

  isExecuted(coordinate: number): boolean {
    return this.executed[coordinate] !== 0;
  }

  isScored(coordinate: number): boolean {
    return this.scored[coordinate] !== 0;
  }

  /** Takes the record that stands for a call, once. */
  addCall(
    { stage, coordinate, variantId, sampleId, callStatus, attempts }: CallRecord,
    digest: string,
  ): void {
    const usage = this.usageOf(stage, coordinate);
    const last = must(attempts.at(-1));
    for (const attempt of attempts) {
      addUsage(usage, attempt);
      if (!attempt.error || (attempt !== last && callStatus !== 'completed')) continue;
      this.failures.add(
        {
          stage,
          variantId,
          code: attempt.error.code,
          recovered: attempt !== last || undefined,
          exampleSampleId: sampleId,
        },
        coordinate,
      );
    }
    if (stage === 'evaluation') return;
    this.executed[coordinate] = EXECUTION_CODES[callStatus];
    this.latencyMs[coordinate] = last.stalledMs ? Number.NaN : last.durationMs;
    const variant = coordinate % this.design.variantCount;
    for (const { rateLimitedMs } of attempts)
      if (rateLimitedMs) this.rateLimitedMs[variant] = (this.rateLimitedMs[variant] ?? 0) + rateLimitedMs;
    if (callStatus === 'failed') this.failed.execution++;
    this.digests.execution.set(coordinate, digest);
  }

  addScore(
    { coordinate, variantId, sampleId, executionFailed, observations }: ScoreRecord,
    digest: string,
  ): void {
    let status: (typeof SCORING)[number] = executionFailed ? 'sourceUnavailable' : 'completed';
    for (const observation of observations) {
      const { metricId, observationStatus, readings, reasonCode = observationStatus } = observation;
      must(this.columns.get(metricId)).set(coordinate, observation);
      if (readings) this.agreement.add(metricId, readings);
      if (executionFailed || observationStatus === 'observed' || observationStatus === 'not-applicable')
        continue;
      this.failures.add(
        { stage: 'evaluation', variantId, metricId, code: reasonCode, exampleSampleId: sampleId },
        coordinate,
      );
      if (observationStatus === 'failed') status = 'failed';
      else if (observationStatus === 'source-unavailable' && status === 'completed')
        status = 'sourceUnavailable';
    }
    this.scored[coordinate] = SCORING.indexOf(status);
    if (status === 'failed') this.failed.evaluation++;
    this.progress.completed++;
    if (status !== 'completed') this.progress.failed++;
    this.digests.evaluation.set(coordinate, digest);
  }

  /** Whether a declined reading is missing is known only once its whole block is scored. */
  listFailures(sampleIdOf: (sample: number) => string, variantIds: string[]): FailureGroup[] {
    const { design, failures } = this;
    for (const [metricId, column] of this.columns) {
      for (let coordinate = 0; coordinate < design.coordinateCount; coordinate++) {
        if (column.status(coordinate) !== 'declined') continue;
        if (countedStatus(column, coordinate, design.variantCount) !== 'missing') continue;
        const { sample, variant } = design.locate(coordinate);
        const ids = { variantId: must(variantIds[variant]), metricId, exampleSampleId: sampleIdOf(sample) };
        failures.add({ stage: 'evaluation', ...ids, code: 'not-applicable-to-output' }, coordinate);
      }
    }
    return failures.list();
  }

  /** A call that went out and was never heard of again may have been paid for. */
  addLost(stage: Stage, coordinate: number): void {
    this.usageOf(stage, coordinate).attempts++;
  }

  private usageOf(stage: Stage, coordinate: number): StageUsage {
    return stage === 'execution'
      ? must(this.executionUsage[coordinate % this.design.variantCount])
      : this.evaluationUsage;
  }

  executionCoverage(censored: boolean, variant?: number): ExecutionCoverage {
    const { notStarted, ...outcomes } = this.tally(EXECUTION, this.executed, variant);
    const started = outcomes.succeeded + outcomes.failed + outcomes.cancelled;
    return {
      planned: started + notStarted,
      started,
      ...outcomes,
      budgetCensored: censored ? notStarted : 0,
      notStarted: censored ? 0 : notStarted,
    };
  }

  evaluationCoverage(): EvaluationBundle['coverage'] {
    return { planned: this.design.trialCount, ...this.tally(SCORING, this.scored) };
  }

  latency(variant: number): Report['variants'][number]['latencyMs'] {
    const { variantCount } = this.design;
    const sorted = this.latencyMs
      .filter(
        (ms, coordinate) =>
          ms >= 0 &&
          coordinate % variantCount === variant &&
          this.executed[coordinate] === EXECUTION_CODES.completed,
      )
      .sort();
    if (sorted.length === 0) return undefined;
    const round = (ms: number) => Math.round(ms * 100) / 100;
    return {
      mean: round(mean(sorted)),
      p50: round(quantile(sorted, 0.5)),
      p95: round(quantile(sorted, 0.95)),
      max: round(quantile(sorted, 1)),
    };
  }

  /** How many planned trials, of one variant or of all, have each status. */
  private tally<Status extends string>(statuses: readonly Status[], codes: Uint8Array, only?: number) {
    const { design } = this;
    const [first, last] = only === undefined ? [0, design.variantCount - 1] : [only, only];
    const counts = statuses.map(() => 0);
    for (let sample = 0; sample < design.sampleCount; sample++) {
      for (let variant = first; variant <= last; variant++) {
        if (!design.runs(sample, variant)) continue;
        for (let trial = 0; trial < design.trials; trial++) {
          const code = must(codes[design.coordinate(sample, trial, variant)]);
          counts[code] = must(counts[code]) + 1;
        }
      }
    }
    return Object.fromEntries(statuses.map((status, code) => [status, counts[code]])) as Record<
      Status,
      number
    >;
  }
}
