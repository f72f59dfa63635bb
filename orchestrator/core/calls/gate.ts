import type { Failure } from '../../../schemas/calls.js';
import type { StagePolicy } from '../../../schemas/policy.js';
import { Slots } from './slots.js';

const MAX_BACKOFF_MS = 1000;
/** A run of refusals is over once the service has not been asked for this long. */
const QUIET_MS = 3000;

export function neverStarted(failure: Failure | undefined): failure is Failure {
  return failure?.code === 'rate-limited' || failure?.code === 'unavailable';
}

/** Learns how many calls a service takes at once, and when to leave it alone. Runs share one per service. */
export class Gate extends Slots {
  /** No call goes out before this time. */
  pausedUntil = 0;
  private refusing: { since: number; until: number; code: string } | undefined;
  private streak = 0;

  constructor() {
    super(Infinity);
  }

  /** The code of the refusals, while the service admits nothing. */
  refusal(now: number): string | undefined {
    return this.refusing && now <= this.refusing.until ? this.refusing.code : undefined;
  }

  answered(): void {
    this.refusing = undefined;
    // Probes upwards slowly after a refusal, and faster the longer none comes.
    this.limit += Math.min(1, ++this.streak / (4 * this.limit ** 2));
    this.release();
  }

  /** Returns how long the refused call should wait, or undefined once the policy's bound is spent. */
  refused(
    { code, retryAfterMs }: Failure,
    call: { refusals: number; since: number },
    policy: StagePolicy,
    now: number,
  ): number | undefined {
    const others = this.taken - 1;
    if (code === 'rate-limited') this.limit = Math.max(1, Math.min(this.limit, others));
    this.streak = 0;
    const delayMs = retryAfterMs ?? Math.min(MAX_BACKOFF_MS, 5 * 2 ** call.refusals);
    const since = this.refusing && this.refusal(now) ? this.refusing.since : now;
    const bound = code === 'rate-limited' ? policy.maxRateLimitedMs : policy.maxUnavailableMs;
    const patient = now + delayMs - Math.min(since, call.since) <= bound;
    if (others === 0 || code === 'unavailable') {
      this.refusing = {
        since,
        code,
        until: Math.max(this.refusing?.until ?? 0, now + (patient ? delayMs : 0) + QUIET_MS),
      };
      if (patient && code === 'rate-limited') this.pausedUntil = now + delayMs;
    }
    this.release();
    return patient ? delayMs : undefined;
  }
}
