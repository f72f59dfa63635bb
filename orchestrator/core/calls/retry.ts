import type { StagePolicy } from '../../../schemas/policy.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import { must } from '../plan/checks.js';
import { createRandom } from '../statistics/random.js';

type Retry = StagePolicy['retry'];

/**
 * Failures that gave no answer through no fault of the system, and how often each goes again whatever the policy.
 * The work may have been paid for, so each time is an attempt that is recorded and budgeted.
 */
const REPEATS = new Map([
  ['provider-error', 3],
  ['queue-timeout', 2],
]);
const PROVIDER_BACKOFF = { backoffKind: 'exponential', initialDelayMs: 1000, maxDelayMs: 8000 } as const;

/** Failures that say nothing about the system under test. */
const TRANSIENT_CODES = [
  ...REPEATS.keys(),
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

const isBlameless = ({ error }: Attempt) => REPEATS.has(error?.code ?? '');

/** The attempts whose time and money are the system's: not those of an outage, nor of our own queue. */
export function ownAttempts(attempts: readonly Attempt[]): Attempt[] {
  return lastRound(attempts).filter((attempt) => attempt === attempts.at(-1) || !isBlameless(attempt));
}

/** The tries that count towards the last failure's limit. */
function triesOf(attempts: readonly Attempt[]): number {
  const last = must(attempts.at(-1));
  return lastRound(attempts).filter((attempt) =>
    isBlameless(last) ? attempt.error?.code === last.error?.code : !isBlameless(attempt),
  ).length;
}

export function isRetryDue(
  attempts: readonly Attempt[],
  { maxAttempts, retryableErrorCodes }: Retry,
): boolean {
  const { attemptStatus, error } = must(attempts.at(-1));
  if (attemptStatus !== 'failed') return false;
  const { code } = must(error);
  const isListed =
    retryableErrorCodes.includes(code) ||
    (code === 'provider-error' && retryableErrorCodes.includes('transport-error'));
  return triesOf(attempts) < Math.max(isListed ? maxAttempts : 1, 1 + (REPEATS.get(code) ?? 0));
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

/** The pause after the last of the attempts. */
export function backoffOf({ backoff }: Retry, attempts: readonly Attempt[], seed: string): number {
  const attemptNumber = triesOf(attempts);
  const isProviders = attempts.at(-1)?.error?.code === 'provider-error';
  const rule = isProviders && backoff.backoffKind === 'none' ? PROVIDER_BACKOFF : backoff;
  if (rule.backoffKind === 'none') return 0;
  const fullMs =
    rule.backoffKind === 'fixed'
      ? rule.initialDelayMs
      : Math.min(rule.initialDelayMs * 2 ** (attemptNumber - 1), rule.maxDelayMs ?? 2 ** 31 - 1);
  return Math.round(fullMs * (1 - createRandom(`${seed}/${attemptNumber}`)() / 2));
}
