import type { RunStatus } from '../../../schemas/event.js';
import type { Report } from '../../../schemas/report.js';
import { Roster } from '../../../schemas/roster.js';
import type { Runtime } from '../ports.js';

export type RunError = NonNullable<Report['error']>;

/** Why a run starts no more work. A run that is `suspended` is left for another owner to finish. */
export type Halt =
  | { status: 'completed' | 'cancelled' | 'suspended' }
  | { status: 'budget-exhausted'; code: string }
  | { status: 'failed'; error: RunError };

// A verdict that is already certain is not undone by the budget that calls running ahead of it spent.
const SEVERITY: (RunStatus | 'suspended')[] = [
  'budget-exhausted',
  'completed',
  'cancelled',
  'failed',
  'suspended',
];

export class Stop {
  halt: Halt | undefined;
  /** Calls in flight have been told to end. */
  aborted = false;
  /** The records cannot be trusted, whatever else stopped the run first. */
  discredited = false;
  /** An execution was left with a retry still due. */
  cutShort = false;
  private readonly onHalt = new Set<() => void>();
  private readonly onAbort = new Roster<number, () => void>();
  private listeners = 0;

  /** No call may go out, not even for a trial that has begun. */
  get closed(): boolean {
    return this.aborted || this.halt?.status === 'suspended';
  }

  /** Starts no more trials. The gravest reason stands. */
  drain(halt: Halt): void {
    if (!this.halt || SEVERITY.indexOf(halt.status) > SEVERITY.indexOf(this.halt.status)) this.halt = halt;
    if (this.closed) for (const wake of this.onHalt) wake();
  }

  abort(halt: Halt): void {
    this.aborted = true;
    this.drain(halt);
    this.onAbort.forEach((interrupt) => void interrupt());
  }

  discredit(error: RunError): void {
    this.discredited = true;
    this.abort({ status: 'failed', error });
  }

  /** Returns the function that stops listening. */
  whenAborted(listener: () => void): () => void {
    const key = this.listeners++;
    this.onAbort.add(key, listener);
    return () => this.onAbort.take(key);
  }

  /** Waits for a promise, but not past the moment that the run is closed. */
  async waitFor<T>(promise: Promise<T>): Promise<T | undefined> {
    if (this.closed) return undefined;
    let wake = () => {};
    const woken = new Promise<undefined>((resolve) => {
      wake = () => resolve(undefined);
    });
    this.onHalt.add(wake);
    return Promise.race([promise, woken]).finally(() => this.onHalt.delete(wake));
  }
}

/** Waits for something that must not be able to hold up a run. */
export function within(runtime: Runtime, limitMs: number, promise: Promise<void>): Promise<void> {
  return new Promise((resolve) => void promise.then(runtime.setTimer(limitMs, resolve)).then(resolve));
}
