import type { Attempt } from '../../../schemas/record.js';

export const TIMED_OUT = { code: 'timeout' };
/** The time ran out while our other calls were ahead of this one, in the queue of the service's server. */
export const QUEUE_TIMEOUT = { code: 'queue-timeout' };

/** A reply that took longer than the time limit is no success under it, and is one again under a longer limit. */
export function underLimit(attempt: Attempt, timeLimitMs: number | undefined): Attempt {
  if (attempt.attemptStatus !== 'completed' && !attempt.late) return attempt;
  if ((attempt.durationMs ?? 0) > (timeLimitMs ?? Infinity))
    return { ...attempt, attemptStatus: 'failed', error: TIMED_OUT, late: true, timeLimitMs };
  if (!attempt.late) return attempt;
  return {
    ...attempt,
    attemptStatus: 'completed',
    error: undefined,
    late: undefined,
    timeLimitMs: undefined,
  };
}
