import type { StagePolicy } from '../../../schemas/policy.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import { must } from '../plan/checks.js';
import { createRandom } from '../statistics/random.js';

type Retry = StagePolicy['retry'];

/** Failures that say nothing about the system under test. */
const TRANSIENT_CODES = [
  'timeout',
  'transport-error',
  'unavailable',
  'rate-limited',
  'quota-exhausted',
  'abandoned-too-often',
  'OMK_SUBPROCESS_COMMAND_TIMEOUT',
];

/** The attempts since the last one that was to have no retry. Any before are an earlier run's failure. */
export function lastRound(attempts: readonly Attempt[]): Attempt[] {
  return attempts.slice(attempts.slice(0, -1).findLastIndex(({ backoffMs }) => backoffMs === undefined) + 1);
}

export const triesOf = (attempts: readonly Attempt[]): number => lastRound(attempts).length;

export function isRetryDue(
  attempts: readonly Attempt[],
  { maxAttempts, retryableErrorCodes }: Retry,
): boolean {
  const { attemptStatus, error } = must(attempts.at(-1));
  return (
    attemptStatus === 'failed' &&
    retryableErrorCodes.includes(must(error).code) &&
    triesOf(attempts) < maxAttempts
  );
}

/**
 * Whether `--retry-failed` makes a failed call again. An executor's other failures are its result, and
 * repeating them until they pass would hide it.
 */
export function isWorthRepeating(
  { stage, callStatus, attempts }: CallRecord,
  { retryableErrorCodes }: Retry,
): boolean {
  const code = attempts.at(-1)?.error?.code ?? '';
  return (
    callStatus === 'failed' &&
    (stage === 'evaluation' || TRANSIENT_CODES.includes(code) || retryableErrorCodes.includes(code))
  );
}

export function backoffOf({ backoff: rule }: Retry, attemptNumber: number, seed: string): number {
  if (rule.backoffKind === 'none') return 0;
  const fullMs =
    rule.backoffKind === 'fixed'
      ? rule.initialDelayMs
      : Math.min(rule.initialDelayMs * 2 ** (attemptNumber - 1), rule.maxDelayMs ?? 2 ** 31 - 1);
  return Math.round(fullMs * (1 - createRandom(`${seed}/${attemptNumber}`)() / 2));
}
