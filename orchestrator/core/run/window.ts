import { Slots } from '../calls/slots.js';
import type { RunState } from './state.js';

/**
 * A sliding window of trials.
 * A slow one holds its own place and nothing else, and scoring overlaps execution.
 */
export class Window {
  private readonly slots: Slots;
  private error: { cause: unknown } | undefined;

  constructor(
    private readonly run: RunState,
    private readonly size: number,
  ) {
    this.slots = new Slots(size);
  }

  /** Returns a promise only when the window is full. */
  start(task: () => Promise<void>): Promise<void> | undefined {
    const begin = () => void task().then(this.release, this.crash);
    const turn = this.slots.acquire();
    return turn ? turn.then(begin) : void begin();
  }

  async close(): Promise<void> {
    for (let taken = 0; taken < this.size; taken++) await this.slots.acquire();
    if (this.error) throw this.error.cause;
  }

  private readonly release = (): void => this.slots.release();

  private readonly crash = (cause: unknown): void => {
    this.error ??= { cause };
    this.run.lifecycle.end('aborted', { status: 'suspended' });
    this.release();
  };
}
