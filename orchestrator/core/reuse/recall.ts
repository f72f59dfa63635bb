import type { Plan } from '../../../schemas/plan.js';
import type { SealedPolicy } from '../../../schemas/policy.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import { captureMode, isKept, outputOf } from '../calls/capture.js';
import type { CallIdentity, Recorded } from '../calls/operation.js';
import { isRetryDue, isWorthRepeating } from '../calls/retry.js';
import { underLimit } from '../calls/time-limit.js';
import { must } from '../plan/checks.js';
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
  { reuse, policy }: Plan,
  recorded: RecordedCalls | undefined,
  call: CallIdentity,
): Recall | undefined {
  const found = reuse?.fresh?.includes(call.ownerId) ? undefined : recorded?.find(call.key);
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

/** A reply that the earlier run did not keep cannot be scored, or kept, now. */
function lacksNeededPart(record: CallRecord, policy: SealedPolicy['evidence']): boolean {
  const { stage, withheld = [], callStatus, attempts } = record;
  if (callStatus !== 'completed' && !attempts.at(-1)?.late) return false;
  if (stage === 'evaluation') return outputOf(record) === undefined;
  return withheld.some((part) => isKept(captureMode(record, part, policy)));
}
