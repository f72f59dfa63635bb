import { type EvaluateReply, MetricResult } from '../../../schemas/calls.js';
import { list } from '../../../schemas/fields.js';
import type { Json } from '../../../schemas/json.js';
import type { Observation, ScoreRecord } from '../../../schemas/record.js';
import type { Sample } from '../../../schemas/sample.js';
import { createValidator } from '../../../schemas/validate.js';
import { must } from '../plan/checks.js';
import { type Recorded, type RunState, sealRecord } from '../run/state.js';
import type { Outcome, Scorer, Trial } from '../scoring/scorer.js';
import type { Answer, Operation } from './attempt.js';
import { performCall, type TrialIds } from './call.js';
import { capture, checkValue } from './observations.js';

const resultsShape = createValidator(list(MetricResult));

/** Scores one trial with every evaluator, and resolves once the scores are durable. */
export async function scoreTrial(
  run: RunState,
  ids: TrialIds,
  sample: Sample,
  execution: Recorded,
): Promise<void> {
  const { scorers, plan } = run.sealed;
  const trial = new ScoredTrial(run, ids, sample, execution.record);
  const results = scorers.map((scorer) => observe(scorer, trial));
  const settled = results.every((result) => Array.isArray(result)) ? results : await Promise.all(results);
  // Scores that an interruption cut short are left for the next owner, or not started.
  if (trial.interrupted) return;

  const observations: Observation[] = [];
  scorers.forEach(({ metrics }, index) => {
    metrics.forEach((metric, at) => {
      observations.push(capture(checkValue(must(settled[index]?.[at]), metric), plan.policy.evidence));
    });
  });
  const callRecordDigests = trial.callDigests.length > 0 ? trial.callDigests.sort() : undefined;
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
    observations,
  };
  const stored = sealRecord(record);
  const failedBefore = run.ledger.progress.failed;
  run.settleScore(record, stored.digest);
  const failed = run.ledger.progress.failed > failedBefore || undefined;
  const written = run.delivery.emit(
    'evaluation.record.completed',
    { coordinate, failed, recordDigest: stored.digest },
    stored,
  );
  reportProgress(run);
  // Not awaited here, which would keep the output in memory meanwhile.
  return written;
}

function observe(scorer: Scorer, trial: Trial): Observation[] | Promise<Observation[]> {
  const { execution, sample } = trial;
  if (execution.callStatus === 'completed' || scorer.scoresFailures) return scorer.score(trial);
  const exempt = scorer.notApplicable?.(sample) ?? [];
  return scorer.metrics.map(({ metricId }) =>
    exempt.includes(metricId)
      ? { metricId, observationStatus: 'not-applicable', reasonCode: 'criterion-not-applicable' }
      : { metricId, observationStatus: 'source-unavailable', reasonCode: 'evaluator-input-unavailable' },
  );
}

class ScoredTrial implements Trial {
  readonly callDigests: string[] = [];
  readonly execution: Trial['execution'];
  interrupted = false;

  constructor(
    private readonly run: RunState,
    private readonly ids: TrialIds,
    readonly sample: Sample,
    execution: Trial['execution'],
  ) {
    // What a failed call left behind is evidence, and no evaluator may score it.
    this.execution =
      execution.callStatus === 'completed'
        ? execution
        : { ...execution, output: undefined, trace: undefined };
  }

  invoke(...[callId, judge, request]: Parameters<Trial['invoke']>): Promise<Outcome<string>> {
    const isText = (output: Json | undefined): output is string => typeof output === 'string';
    return this.call(
      { callId, service: judge, send: (complete) => judge.invoke(complete(structuredClone(request))) },
      isText,
      'judge-output-missing',
    );
  }

  evaluate(
    ...[callId, evaluator, request, metricIds]: Parameters<Trial['evaluate']>
  ): Promise<Outcome<MetricResult[]>> {
    const { sampleId, variantId, trialIndex } = this.ids;
    const send: Operation['send'] = async (complete) => {
      // An in-process evaluator must not change what other calls read.
      const { results, ...rest }: EvaluateReply = await evaluator.evaluate(
        complete({ ...structuredClone(request), sampleId, variantId, trialIndex }),
      );
      return { ...rest, output: Array.isArray(results) ? results.map(withoutNonFinite) : undefined };
    };
    const isComplete = (output: unknown): output is MetricResult[] =>
      resultsShape.is(output) &&
      output.length === metricIds.length &&
      metricIds.every((metricId) => output.some((result) => result.metricId === metricId));
    return this.call({ callId, service: evaluator, send }, isComplete, 'custom-evaluator-result-invalid');
  }

  private async call<T extends Json>(
    operation: Omit<Operation, 'stage'>,
    isUsable: (output: Json | undefined) => output is T,
    code: string,
  ): Promise<Outcome<T>> {
    const check = ({ output }: Answer) => (isUsable(output) ? undefined : { code });
    const finished = await performCall(this.run, this.ids, { ...operation, stage: 'evaluation', check });
    if (!finished || finished.record.callStatus === 'cancelled') {
      this.interrupted ||= this.run.stop.closed;
      return { errorCode: 'budget-exhausted' };
    }
    this.callDigests.push(finished.digest);
    const { output, record } = finished;
    return record.callStatus === 'completed' && isUsable(output)
      ? { output }
      : { errorCode: record.attempts.at(-1)?.error?.code ?? code };
  }
}

/** NaN and infinity spoil one metric, not the whole call, and JSON cannot hold them. */
function withoutNonFinite(result: MetricResult): MetricResult {
  if (typeof result?.value !== 'number' || Number.isFinite(result.value)) return result;
  return { ...result, resultKind: 'invalid', value: undefined, reasonCode: 'custom-evaluator-value-invalid' };
}

function reportProgress({ sealed: { plan }, ledger: { progress }, delivery }: RunState): void {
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
