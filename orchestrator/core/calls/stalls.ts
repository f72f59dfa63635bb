import { must } from '../plan/checks.js';
import type { Runtime } from '../ports.js';

const TICK_MS = 10;
/** A shorter delay is the ordinary noise of a busy process. */
const STALL_MS = 15;
const KEPT_STALLS = 1000;

/** Notes when this process stood still, paused or busy, so that no service is blamed for that time. */
export class Stalls {
  private readonly spans: { from: number; to: number }[] = [];
  private awakeAt = 0;
  private sumMs = 0;
  private cancel = () => {};
  private watchers = 0;
  private static readonly shared = new WeakMap<Runtime, Stalls>();

  /** One for all the runs of a process, so that many that wait cost no more than one. */
  static of(runtime: Runtime): Stalls {
    if (!Stalls.shared.has(runtime)) Stalls.shared.set(runtime, new Stalls(runtime));
    return must(Stalls.shared.get(runtime));
  }

  private constructor(private readonly runtime: Runtime) {}

  start(): void {
    if (this.watchers++ > 0) return;
    this.awakeAt = this.runtime.now();
    const tick = () => {
      this.now();
      this.cancel = this.runtime.setTimer(TICK_MS, tick);
    };
    tick();
  }

  stop(): void {
    if (--this.watchers === 0) this.cancel();
  }

  now(): number {
    const now = this.runtime.now();
    const from = this.awakeAt + TICK_MS;
    this.awakeAt = now;
    if (now - from < STALL_MS) return now;
    this.sumMs += now - from;
    const last = this.spans.at(-1);
    if (last && from - last.to < STALL_MS) last.to = now;
    else if (this.spans.push({ from, to: now }) > KEPT_STALLS) this.spans.shift();
    return now;
  }

  /** A clock that stands still when this process does. */
  awakeMs(): number {
    return this.now() - this.sumMs;
  }

  /** How much of a call may have been a stall: one that held its request back, or kept its reply waiting. */
  atEnds(startMs: number, endMs: number): number {
    let stalledMs = 0;
    for (let at = this.spans.length - 1; at >= 0; at--) {
      const { from, to } = must(this.spans[at]);
      if (to <= startMs) break;
      if (from >= endMs) continue;
      if (from < startMs + STALL_MS || to > endMs - STALL_MS)
        stalledMs += Math.min(to, endMs) - Math.max(from, startMs);
    }
    return stalledMs;
  }
}
