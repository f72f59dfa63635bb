import { Slots } from './slots.js';

/** About how long before it goes out a call may be announced. */
const LEAD_MS = 250;
/** In windows. With the one in flight, this bounds the calls that a crash can leave without a result. */
const MAX_LEAD = 2;

/**
 * Limits the calls in flight. A call's start is journalled before it goes out. So that no slot waits for the
 * disk, the calls that will get one within moments are announced ahead. When calls are slow, that is none.
 */
export class Throttle {
  readonly announced = new Slots(0);
  readonly sent = new Slots(0);
  private typicalMs: number | undefined;

  constructor(private readonly mayLead: boolean) {}

  setLimit(limit: number): this {
    const lead = this.mayLead ? Math.min(MAX_LEAD, LEAD_MS / (this.typicalMs ?? Infinity)) : 0;
    this.sent.limit = limit;
    this.announced.limit = limit + Math.floor(limit * lead);
    return this;
  }

  learn(durationMs: number): void {
    this.typicalMs = 0.9 * (this.typicalMs ?? durationMs) + 0.1 * durationMs;
  }

  release(): void {
    this.sent.release();
    this.announced.release();
  }
}
