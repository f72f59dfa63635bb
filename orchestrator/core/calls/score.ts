import type { CallRecord, Observation, ScoreRecord } from '../../../schemas/record.js';
import { must } from '../plan/checks.js';
import { type RunState, sealRecord } from '../run/state.js';
import type { Scorer, Trial } from '../scoring/scorer.js';
import { scoringStatus } from '../table/coverage.js';
import { performCall } from './call.js';
import type { TrialSubject } from './keys.js';
import { capture, checkValue } from './observations.js';
import type { Recorded } from './operation.js';
import { ScoredTrial } from './scored-trial.js';

/** Scores one trial with every evaluator, and resolves once the scores are durable. */
export async function scoreTrial(
  run: RunState,
  subject: TrialSubject,
  execution: Recorded,
  control?: Trial['control'],
): Promise<void> {
  const { scorers, plan } = run.sealed;
  const { ids } = subject;
  const [callDigests, reusedCalls]: [string[], CallRecord[]] = [[], []];
  let isInterrupted = false;
  const trial = new ScoredTrial(
    subject,
    execution.record,
    async (operation) => {
      const recall = run.recall(ids.coordinate, operation);
      const finished = await performCall(run, ids, operation, { recall });
      if (!finished || finished.record.callStatus === 'cancelled') {
        isInterrupted ||= run.lifecycle.isClosed;
        return undefined;
      }
      callDigests.push(finished.digest);
      if (recall?.use === 'take') reusedCalls.push(finished.record);
      return finished;
    },
    control,
  );
  const results = scorers.map((scorer) => trial.score(scorer));
  const settled = results.every((result) => Array.isArray(result)) ? results : await Promise.all(results);
  // Scores that an interruption cut short are left for the next owner, or not started.
  if (isInterrupted) return;

  const observations: Observation[] = [];
  scorers.forEach(({ metrics }, index) => {
    metrics.forEach((metric, at) => {
      observations.push(capture(checkValue(must(settled[index]?.[at]), metric), plan.policy.evidence));
    });
  });
  if (scorers.some(({ copyOf }) => copyOf !== undefined)) fillCopies(scorers, observations);
  const callRecordDigests = callDigests.length > 0 ? callDigests.sort() : undefined;
  const { coordinate, variantId, sampleId, trialIndex } = ids;
  const record: ScoreRecord = {
    recordKind: 'score',
    salt: run.salt,
    coordinate,
    variantId,
    sampleId,
    trialIndex,
    sourceRecordDigest: execution.digest,
    executionFailed: execution.record.callStatus !== 'completed' || undefined,
    callRecordDigests,
    reusedCalls: reusedCalls.length > 0 ? reusedCalls : undefined,
    observations,
  };
  const stored = sealRecord(record);
  run.settleScore(record, stored.digest);
  run.options.tracer?.endTrial(ids, subject.sample, record);
  const failed = scoringStatus(run.table, coordinate) !== 'completed' || undefined;
  const written = run.delivery.emit(
    'evaluation.record.completed',
    { coordinate, failed, recordDigest: stored.digest },
    stored,
  );
  reportProgress(run);
  // Not awaited here, which would keep the output in memory meanwhile.
  return written;
}

function fillCopies(scorers: readonly Scorer[], observations: Observation[]): void {
  for (const { copyOf, metrics } of scorers) {
    const source = observations.find(({ metricId }) => metricId === copyOf);
    const own = source && observations.find(({ metricId }) => metricId === metrics[0]?.metricId);
    if (!own || own.observationStatus === 'not-applicable') continue;
    const { observationStatus, value, range, reasonCode, sawOutput } = source;
    Object.assign(own, { observationStatus, value, range, reasonCode, sawOutput });
  }
}

function reportProgress({ sealed: { plan }, totals: { progress }, delivery }: RunState): void {
  const { progressGranularity } = plan.policy.eventDelivery;
  const { maxConcurrency, timeoutMs, retry } = plan.policy.evaluation;
  const total = plan.work.trials;
  const due =
    progressGranularity === 'per-coordinate' ||
    progress.completed % maxConcurrency === 0 ||
    progress.completed === total;
  if (!due || progressGranularity === 'start-end-only') return;
  const { maxAttempts, retryableErrorCodes } = retry;
  void delivery.emit('evaluation.run.progress', {
    ...progress,
    total,
    maxConcurrency,
    retry: { maxAttempts, retryableErrorCodes },
    timeoutMs: timeoutMs ?? undefined,
  });
}
