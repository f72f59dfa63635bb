import type { RunStatus } from '../../../schemas/event.js';
import type { Report } from '../../../schemas/report.js';

export type RunError = NonNullable<Report['error']>;

/** Why a run starts no more work. A run that is `suspended` is left for another owner to finish. */
export type Halt =
  | { status: 'completed' | 'cancelled' | 'suspended' }
  | { status: 'budget-exhausted'; code: string }
  | { status: 'failed'; error: RunError };

const SEVERITY: (RunStatus | 'suspended')[] = [
  'completed',
  'budget-exhausted',
  'cancelled',
  'failed',
  'suspended',
];

export class Stop {
  halt: Halt | undefined;
  /** Calls in flight have been told to end. */
  aborted = false;
  private readonly onHalt = new Set<() => void>();
  private readonly onAbort = new Set<() => void>();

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
    for (const interrupt of this.onAbort) interrupt();
  }

  /** Returns the function that stops listening. */
  whenAborted(listener: () => void): () => void {
    this.onAbort.add(listener);
    return () => this.onAbort.delete(listener);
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
