import type { Failure } from '../../../schemas/calls.js';
import type { StagePolicy } from '../../../schemas/policy.js';
import { STAGE_DEFAULTS } from '../plan/policy.js';
import { Backlog } from './backlog.js';
import { Slots } from './slots.js';

const OUTAGE_MS = 600_000;
/** Trying to connect costs nobody anything, so it is tried often. */
const MAX_RECONNECT_MS = 1000;
const MIN_PAUSE_MS = 100;
const MAX_PAUSE_MS = 20_000;
/** After a pause, calls go out this far apart until one is answered. */
const PROBE_MS = 250;
/** A call that is refused this often, while others are answered, may be at fault itself. It no longer slows them. */
const OWN_FAULT_REFUSALS = 3;
/** A run of refusals is over once the service has not been asked for this long. */
const QUIET_MS = 3000;

/** In an `outage` the service says to come back later. One that is `unavailable` says nothing, and may be gone. */
export type Hindrance = 'rate-limited' | 'outage' | 'unavailable';

export function neverStarted(failure: Failure | undefined): failure is Failure {
  return failure?.code === 'rate-limited' || failure?.code === 'unavailable';
}

function hindranceOf({ code, retryAfterMs }: Failure): Hindrance {
  if (code === 'rate-limited') return code;
  return retryAfterMs === undefined ? 'unavailable' : 'outage';
}

function patienceMs(hindrance: Hindrance, { maxRateLimitedMs, maxUnavailableMs }: StagePolicy): number {
  if (hindrance === 'rate-limited') return maxRateLimitedMs;
  const isInAHurry = maxUnavailableMs < STAGE_DEFAULTS.maxUnavailableMs;
  return hindrance === 'outage' && !isInAHurry ? Math.max(OUTAGE_MS, maxUnavailableMs) : maxUnavailableMs;
}

/** Learns how many calls a service takes at once, and when to leave it alone. Runs share one per service. */
export class Gate extends Slots {
  answers = 0;
  private pausedUntil = 0;
  private refusing: { since: number; until: number; hindrance: Hindrance } | undefined;
  private streak = 0;
  /** Of the calls that hold a slot, those that are not waiting for a pause to end. */
  private sent = 0;
  private learned: Backlog | undefined;

  constructor() {
    super(Infinity);
  }

  /** For a service that queues the calls which it has no room for, and does not refuse them. */
  backlog(timeoutMs: number, now: number): Backlog {
    if (!this.learned || this.learned.isStale(now)) this.learned = new Backlog(timeoutMs, now);
    return this.learned;
  }

  /** Why the service admits nothing, while that lasts. */
  refusal(now: number): Hindrance | undefined {
    return this.refusing && now <= this.refusing.until ? this.refusing.hindrance : undefined;
  }

  /** How long a call that holds a slot must wait before it asks again. With 0, it goes out. */
  pass(now: number): number {
    if (this.pausedUntil > now) return this.pausedUntil - now;
    if (this.pausedUntil > 0) this.pausedUntil = this.refusal(now) ? now + PROBE_MS : 0;
    this.sent++;
    return 0;
  }

  answered(): void {
    this.answers++;
    this.sent--;
    this.refusing = undefined;
    this.pausedUntil = 0;
    // Probes upwards slowly after a refusal, and faster the longer none comes.
    this.limit += Math.min(1, ++this.streak / (4 * this.limit ** 2));
    this.release();
  }

  /** Returns how long the refused call should wait, or undefined once the policy's bound is spent. */
  refused(
    failure: Failure,
    call: { refusals: number; since: number; answersSeen: number },
    policy: StagePolicy,
    now: number,
  ): number | undefined {
    const hindrance = hindranceOf(failure);
    const others = --this.sent;
    const isAtFault = call.refusals >= OWN_FAULT_REFUSALS && this.answers > call.answersSeen;
    if (!isAtFault) {
      if (hindrance === 'rate-limited') this.limit = Math.max(1, Math.min(this.limit, others));
      this.streak = 0;
    }
    const since = this.refusing && this.refusal(now) ? this.refusing.since : now;
    const leftMs = patienceMs(hindrance, policy) - (now - Math.min(since, call.since));
    const pausesAll = others === 0 && hindrance !== 'unavailable' && !isAtFault;
    const ownMs = (hindrance === 'outage' ? 500 : 5) * 2 ** call.refusals;
    // Waiting as long again as the refusals have lasted doubles the pause, whichever call is the next to ask.
    const backoffMs = Math.min(
      hindrance === 'unavailable' ? MAX_RECONNECT_MS : MAX_PAUSE_MS,
      Math.max(ownMs, pausesAll ? Math.max(MIN_PAUSE_MS, now - since) : 0),
    );
    const delayMs = failure.retryAfterMs || Math.min(backoffMs, leftMs);
    const patient = leftMs > 0 && delayMs <= leftMs;
    if (others === 0 || hindrance !== 'rate-limited') {
      const until = Math.max(this.refusing?.until ?? 0, now + (patient ? delayMs : 0) + QUIET_MS);
      this.refusing = { since, hindrance, until };
    }
    if (pausesAll) this.pausedUntil = patient ? now + delayMs : 0;
    this.release();
    // Another call is the first to go after a pause, in case the refusal was about this one.
    return patient ? delayMs + (pausesAll ? 5 : 0) : undefined;
  }
}
