import type { SealedPolicy } from '../../../schemas/policy.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import { captureMode, isKept, outputOf } from '../calls/capture.js';
import type { CallIdentity, Recorded } from '../calls/operation.js';
import { isRetryDue, isWorthRepeating } from '../calls/retry.js';
import { underLimit } from '../calls/time-limit.js';
import type { Baseline } from '../plan/baseline.js';
import { BASELINE } from '../plan/baseline.js';
import { must } from '../plan/checks.js';
import type { Sealed } from '../plan/seal.js';
import type { RecordedCalls } from './recorded-calls.js';

/** What to do with what is recorded of a call. */
export type Recall =
  /** An earlier owner of this run got so far. */
  | { use: 'own'; recorded: Recorded }
  /** An earlier run's result stands. */
  | { use: 'take'; record: CallRecord }
  /** An earlier run's failure is kept on record, and the call is made again. */
  | { use: 'follow'; attempts: Attempt[] };

/** Looks a call up in the earlier runs that the plan names. Undefined if it has to be made from the start. */
export function recallCall(
  { plan: { reuse, policy }, baseline }: Pick<Sealed, 'plan' | 'baseline'>,
  recorded: RecordedCalls | undefined,
  call: CallIdentity,
): Recall | undefined {
  const inBaseline = () =>
    call.baselineKey === undefined ? undefined : baseline?.recorded.find(call.baselineKey);
  if (baseline && call.stage === 'execution' && call.baselineKey)
    return { use: 'take', record: asControl(inBaseline(), baseline, policy) };
  const found = reuse?.fresh?.includes(call.ownerId) ? undefined : (recorded?.find(call.key) ?? inBaseline());
  if (!found || lacksNeededPart(found, policy.evidence)) return undefined;
  const { timeoutMs, retry } = policy[call.stage];
  const last = { ...underLimit(must(found.attempts.at(-1)), timeoutMs ?? undefined), backoffMs: undefined };
  if (!last.late && (last.timeLimitMs ?? Infinity) < (timeoutMs ?? Infinity)) return undefined;

  const before = found.attempts.slice(0, -1);
  const attempts = [...before, last];
  if (isRetryDue(attempts, retry)) return { use: 'follow', attempts: [...before, { ...last, backoffMs: 0 }] };
  const record = { ...found, callStatus: last.attemptStatus, retrying: undefined, attempts };
  const isRepeated =
    reuse?.retryFailed &&
    (record.callStatus === 'completed'
      ? call.isUsable?.(outputOf(record) ?? null) === false
      : isWorthRepeating(record, retry));
  return isRepeated ? { use: 'follow', attempts } : { use: 'take', record };
}

/** A baseline cannot be called again, so an output that it lacks is a failure. */
function asControl(found: CallRecord | undefined, { about }: Baseline, policy: SealedPolicy): CallRecord {
  if (found && !lacksNeededPart(found, policy.evidence)) {
    const last = underLimit(must(found.attempts.at(-1)), policy.execution.timeoutMs ?? undefined);
    return {
      ...found,
      callStatus: last.attemptStatus,
      retrying: undefined,
      attempts: found.attempts.with(-1, last),
    };
  }
  const { runId: reusedFrom, submittedAt: startedAt } = about;
  const attempt = {
    attemptNumber: 1,
    attemptStatus: 'failed',
    startedAt,
    durationMs: 0,
    error: { code: 'baseline-output-missing' },
  } as const;
  const place = {
    salt: '',
    coordinate: 0,
    variantId: BASELINE,
    sampleId: '',
    trialIndex: 0,
    callId: 'execute',
  };
  return {
    recordKind: 'call',
    ...place,
    stage: 'execution',
    reusedFrom,
    callStatus: 'failed',
    attempts: [attempt],
  };
}

/** A reply that the earlier run did not keep cannot be scored, or kept, now. */
function lacksNeededPart(record: CallRecord, policy: SealedPolicy['evidence']): boolean {
  const { stage, withheld = [], callStatus, attempts } = record;
  if (callStatus !== 'completed' && !attempts.at(-1)?.late) return false;
  if (stage === 'evaluation') return outputOf(record) === undefined;
  return withheld.some((part) => isKept(captureMode(record, part, policy)));
}
