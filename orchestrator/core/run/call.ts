import { digestJson } from '../../../schemas/json.js';
import type { SealedPolicy, StagePolicy } from '../../../schemas/policy.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import { exceeds } from '../plan/variants.js';
import { createRandom } from '../statistics/random.js';
import { type Answer, makeAttempt, type Operation, sleep, UNSENT } from './attempt.js';
import { type Recorded, type RunState, sealRecord } from './state.js';

/** A call that has been lost with this many owners is taken to be what kills them. */
const MAX_ABANDONED = 8;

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

/**
 * Journals, limits, budgets and retries one call. A call that an earlier owner recorded is not made again.
 * Returns undefined when the run or its budget did not let it start.
 */
export async function performCall(
  run: RunState,
  trial: TrialIds,
  operation: Operation,
  { block, earlier = [] }: CallOptions = {},
): Promise<Finished | undefined> {
  const { stop, budget, delivery } = run;
  const { stage, callId } = operation;
  const { coordinate } = trial;
  const { retry } = run.sealed.plan.policy[stage];
  const inherited = run.inherited.get(coordinate)?.get(callId);
  let last: Recorded | undefined = inherited?.recorded;
  if (last && !last.record.retrying) return { ...last, output: last.record.output };
  let prepaid = false;

  for (;;) {
    const attempts = last?.record.attempts ?? earlier;
    const attemptNumber = attempts.length + 1;
    // The service's slot comes first, so that waiting for a slow service keeps no other one idle.
    const { slots } = run.lane(operation.service);
    const serviceTurn = slots.acquire();
    if (serviceTurn) await serviceTurn;
    const stageTurn = run.stageSlots[stage].acquire();
    if (stageTurn) await stageTurn;

    let made: Awaited<ReturnType<typeof makeAttempt>> | undefined;
    if (!stop.closed && (prepaid || admit(run, trial, operation, block))) {
      await delivery.emit(`${stage}.attempt.started`, { ...trial, callId, attemptNumber });
      made =
        (inherited?.abandoned ?? 0) >= MAX_ABANDONED
          ? givenUp(run, attemptNumber)
          : await makeAttempt(
              run,
              operation,
              `${run.idempotencyPrefix}/${coordinate}/${callId}/${attemptNumber}`,
              attemptNumber,
            );
    }
    run.stageSlots[stage].release();
    slots.release();

    const suspended = stop.halt?.status === 'suspended';
    if (made === undefined || made === UNSENT || (suspended && made.attempt.attemptStatus === 'cancelled')) {
      if (made && !suspended)
        void delivery.emit(`${stage}.attempt.abandoned`, { coordinate, callId, attemptNumber });
      if (!last || suspended) return undefined;
      run.settleCall(last);
      return { ...last, output: undefined };
    }

    const { answer, attempt } = made;
    const { attemptStatus, error } = attempt;
    budget.spend(stage, coordinate, attempt);
    const retryable =
      attemptStatus === 'failed' &&
      attemptNumber - earlier.length < retry.maxAttempts &&
      retry.retryableErrorCodes.includes(error?.code ?? '');
    prepaid = retryable && !stop.aborted && budget.admitCall(stage, coordinate);
    if (prepaid) {
      const backoffMs = backoff(
        retry,
        attemptNumber - earlier.length,
        `${run.sealed.plan.experiment.seed}/${coordinate}/${callId}`,
      );
      attempt.backoffMs = Math.max(
        backoffMs,
        Math.min(answer.failure?.retryAfterMs ?? 0, run.sealed.plan.policy[stage].maxRateLimitedMs),
      );
    }

    const record: CallRecord = {
      recordKind: 'call',
      salt: run.salt,
      ...trial,
      stage,
      callId,
      callStatus: attemptStatus,
      retrying: prepaid || undefined,
      attempts: [...attempts, attempt],
    };
    capture(record, answer, operation, run.sealed.plan.policy.evidence);
    const stored = sealRecord(record);
    last = { record, digest: stored.digest };
    void delivery.emit(
      `${stage}.attempt.completed`,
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
    if (!prepaid) {
      run.settleCall(last);
      return { record, digest: stored.digest, output: answer.output };
    }
    if (attempt.backoffMs) await sleep(run, attempt.backoffMs);
  }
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

function givenUp({ options }: RunState, attemptNumber: number): { answer: Answer; attempt: Attempt } {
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
