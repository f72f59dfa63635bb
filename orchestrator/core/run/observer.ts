import type { RunEvent } from '../../../schemas/event.js';

/**
 * Hands events to a callback in order. When it falls behind, the oldest are dropped: it never slows the run.
 */
export class Observer {
  failed = false;
  /** Resolves once the callback has caught up. */
  idle: Promise<void> = Promise.resolve();
  private readonly buffer: RunEvent[] = [];
  private busy = false;

  constructor(
    private readonly onEvent: (event: RunEvent) => unknown,
    private readonly capacity: number,
  ) {}

  offer(event: RunEvent): void {
    if (this.failed) return;
    if (this.buffer.push(event) > this.capacity) this.buffer.shift();
    if (!this.busy) this.idle = this.pump();
  }

  private async pump(): Promise<void> {
    this.busy = true;
    try {
      for (let event = this.buffer.shift(); event; event = this.buffer.shift()) {
        const pending = this.onEvent(event);
        if (pending instanceof Promise) await pending;
      }
    } catch {
      this.failed = true;
    }
    this.busy = false;
  }
}
