import { exceeds } from '../../../schemas/fields.js';
import { digestJson } from '../../../schemas/json.js';
import type { SealedPolicy, StagePolicy } from '../../../schemas/policy.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import { type Recorded, type RunState, sealRecord } from '../run/state.js';
import { createRandom } from '../statistics/random.js';
import { type Answer, type Made, makeAttempt, type Operation, sleep } from './attempt.js';

/** A call that has been lost with this many owners is taken to be what kills them. */
const MAX_ABANDONED = 8;

/** Whole strings, which cost less to compare and to write than ones joined for each call. */
const KINDS = {
  execution: { started: 'execution.attempt.started', completed: 'execution.attempt.completed' },
  evaluation: { started: 'evaluation.attempt.started', completed: 'evaluation.attempt.completed' },
} as const;

export type TrialIds = Pick<CallRecord, 'coordinate' | 'variantId' | 'sampleId' | 'trialIndex'>;

/** The trials of one sample and repetition, which the budget admits together. */
export interface Block {
  size: number;
  admitted?: boolean;
}

export interface CallOptions {
  /** For an execution. Other calls are admitted one by one. */
  block?: Block;
  /** The attempts of an earlier run, which this call follows on from. */
  earlier?: Attempt[];
}

/** A call's record, and its reply before the capture policy was applied. */
export interface Finished extends Recorded {
  output: Answer['output'];
}

/** One attempt that is due. A retry was admitted to the budget when it was scheduled. */
interface Due extends CallOptions {
  trial: TrialIds;
  operation: Operation;
  attempts: Attempt[];
  isAdmitted: boolean;
}

/**
 * Journals, limits, budgets and retries one call. A call that an earlier owner recorded is not made again.
 * Returns undefined when the run or its budget did not let it start.
 */
export async function performCall(
  run: RunState,
  trial: TrialIds,
  operation: Operation,
  { block, earlier }: CallOptions = {},
): Promise<Finished | undefined> {
  const inherited = run.inherited.get(trial.coordinate)?.get(operation.callId)?.recorded;
  let last: Finished | undefined = inherited && { ...inherited, output: inherited.record.output };
  for (let isAdmitted = false; !last || last.record.retrying; isAdmitted = true) {
    const attempts = last?.record.attempts ?? earlier ?? [];
    const backoffMs = isAdmitted && attempts.at(-1)?.backoffMs;
    if (backoffMs) await sleep(run, backoffMs);
    const next = await takeTurn(run, { trial, operation, attempts, isAdmitted, block, earlier });
    if (!next) {
      if (!last || run.stop.halt?.status === 'suspended') return undefined;
      run.settleCall(last);
      break;
    }
    last = next;
  }
  return last;
}

/** Waits for a slot, journals the attempt's start and makes it. Undefined when it has no result to record. */
async function takeTurn(run: RunState, due: Due): Promise<Finished | undefined> {
  const { stop, delivery } = run;
  const { trial, operation, attempts, block } = due;
  const { stage, callId, service } = operation;
  const { coordinate, variantId, sampleId, trialIndex } = trial;
  const attemptNumber = attempts.length + 1;
  const throttles = run.throttles(stage, service);
  for (const { announced } of throttles) {
    const turn = announced.acquire();
    if (turn) await turn;
  }
  if (stop.closed || !(due.isAdmitted || admit(run, trial, operation, block))) {
    for (const { announced } of throttles) announced.release();
    return undefined;
  }

  await delivery.emit(KINDS[stage].started, {
    coordinate,
    variantId,
    sampleId,
    trialIndex,
    callId,
    attemptNumber,
  });
  for (const { sent } of throttles) {
    const turn = sent.acquire();
    if (turn) await turn;
  }
  try {
    const isLostForGood = (run.inherited.get(coordinate)?.get(callId)?.abandoned ?? 0) >= MAX_ABANDONED;
    const idempotencyKey = `${run.idempotencyPrefix}/${coordinate}/${callId}/${attemptNumber}`;
    const made = isLostForGood
      ? givenUp(run, attemptNumber)
      : await makeAttempt(run, operation, idempotencyKey, attemptNumber);
    if (!made)
      return void delivery.emit(`${stage}.attempt.abandoned`, {
        coordinate,
        callId,
        attemptNumber,
        unsent: true,
      });
    // The next owner finds an interrupted call without a result, and makes it again.
    if (stop.halt?.status === 'suspended' && made.attempt.attemptStatus === 'cancelled') return undefined;
    for (const throttle of throttles) throttle.learn(made.attempt.durationMs);
    return recordAttempt(run, due, made);
  } finally {
    // Only now, so that the next call is admitted knowing what this one cost.
    for (const throttle of throttles) throttle.release();
  }
}

function recordAttempt(
  run: RunState,
  { trial, operation, attempts, earlier = [] }: Due,
  { answer, attempt }: Made,
): Finished {
  const { policy, experiment } = run.sealed.plan;
  const { stage, callId } = operation;
  const { coordinate, variantId, sampleId, trialIndex } = trial;
  const { attemptNumber, attemptStatus, error } = attempt;
  const { retry, maxRateLimitedMs } = policy[stage];
  run.budget.spend(stage, coordinate, attempt, operation.service);
  if (stage === 'execution') run.checkReported(operation.service, attempt);
  const tries = attemptNumber - earlier.length;
  const retryable =
    error &&
    attemptStatus === 'failed' &&
    tries < retry.maxAttempts &&
    retry.retryableErrorCodes.includes(error.code);
  const retrying = (retryable && !run.stop.aborted && run.budget.admitCall(stage, coordinate)) || undefined;
  if (retrying) {
    const askedMs = Math.min(answer.failure?.retryAfterMs ?? 0, maxRateLimitedMs);
    attempt.backoffMs = Math.max(
      askedMs,
      backoff(retry, tries, `${experiment.seed}/${coordinate}/${callId}`),
    );
  }

  const record: CallRecord = {
    recordKind: 'call',
    salt: run.salt,
    coordinate,
    variantId,
    sampleId,
    trialIndex,
    stage,
    callId,
    callStatus: attemptStatus,
    retrying,
    attempts: [...attempts, attempt],
  };
  capture(record, answer, operation, policy.evidence);
  const stored = sealRecord(record);
  const finished = { record, digest: stored.digest, output: answer.output };
  void run.delivery.emit(
    KINDS[stage].completed,
    {
      coordinate,
      callId,
      attemptNumber,
      attemptStatus,
      errorCode: error?.code,
      retryDelayMs: attempt.backoffMs,
      recordDigest: stored.digest,
    },
    stored,
  );
  if (!retrying) run.settleCall(finished);
  return finished;
}

function admit(
  { budget }: RunState,
  { coordinate }: TrialIds,
  { stage }: Operation,
  block: Block | undefined,
): boolean {
  if (!block) return budget.admitCall(stage, coordinate);
  block.admitted ??= budget.admitBlock(block.size);
  if (block.admitted) budget.count(stage, coordinate, true);
  return block.admitted;
}

function givenUp({ options }: RunState, attemptNumber: number): Made {
  const error = { code: 'abandoned-too-often' };
  return {
    answer: { failure: error },
    attempt: {
      attemptNumber,
      attemptStatus: 'failed',
      startedAt: options.runtime.timestamp(),
      durationMs: 0,
      error,
    },
  };
}

function backoff({ backoff: rule }: StagePolicy['retry'], attemptNumber: number, seed: string): number {
  if (rule.backoffKind === 'none') return 0;
  const fullMs =
    rule.backoffKind === 'fixed'
      ? rule.initialDelayMs
      : Math.min(rule.initialDelayMs * 2 ** (attemptNumber - 1), rule.maxDelayMs ?? 2 ** 31 - 1);
  return Math.round(fullMs * (1 - createRandom(`${seed}/${attemptNumber}`)() / 2));
}

/** Puts into the record as much of the reply as the evidence policy allows. */
function capture(
  record: CallRecord,
  answer: Answer,
  { stage, service }: Operation,
  policy: SealedPolicy['evidence'],
): void {
  // An evaluator's reply may quote the gold answer.
  const declared =
    stage === 'execution' ? (service.capabilities?.outputClassification ?? 'sensitive') : 'gold';
  record.classification =
    answer.classification && exceeds(answer.classification, declared) ? answer.classification : declared;
  if (exceeds(record.classification, policy.maximumClassification)) return;
  for (const content of ['output', 'trace'] as const) {
    const mode = stage === 'execution' ? policy[content] : policy.evaluatorEvidence;
    if (answer[content] === undefined || mode === 'none') continue;
    if (mode === 'digest') record[`${content}Digest`] = digestJson(answer[content]);
    else record[content] = answer[content];
  }
}
