import { IDENTITY_CHANGED } from '../../../schemas/calls.js';
import type { Report } from '../../../schemas/report.js';
import { Roster } from '../../../schemas/roster.js';
import type { Runtime } from '../ports.js';

export type RunError = NonNullable<Report['error']>;

/** Why a run starts no more trials. One that is `suspended` is left for another owner to finish. */
export type Ending =
  | { status: 'completed' | 'cancelled' }
  | { status: 'suspended'; error?: unknown }
  | { status: 'budget-exhausted'; code: string }
  | { status: 'failed'; error: RunError };

/**
 * While `draining`, the trials that have begun go on. Once `closed`, no call goes out, and once `aborted`,
 * those in flight have been told to end.
 */
const PHASES = ['running', 'draining', 'closed', 'aborted'] as const;
type Phase = (typeof PHASES)[number];
type State = { phase: 'running' } | { phase: Exclude<Phase, 'running'>; ending: Ending };

/**
 * Of two endings the graver stands. A verdict that is already certain is not undone by the budget that
 * calls running ahead of it spent, and a changed identity must reach the report whatever failed first.
 */
function gravityOf(ending: Ending): number {
  const order = ['budget-exhausted', 'completed', 'cancelled', 'failed', 'suspended'];
  const isDoubt = ending.status === 'failed' && ending.error.code === IDENTITY_CHANGED;
  return order.indexOf(ending.status) + (isDoubt ? 0.5 : 0);
}

/** Where a run stands. It only ever moves on, and only through `end`. */
export class RunLifecycle {
  private state: State = { phase: 'running' };
  private readonly onClose = new Set<() => void>();
  private readonly onAbort = new Roster<number, () => void>();
  private listeners = 0;

  get ending(): Ending | undefined {
    return this.state.phase === 'running' ? undefined : this.state.ending;
  }

  get isClosed(): boolean {
    return this.state.phase === 'closed' || this.isAborted;
  }

  get isAborted(): boolean {
    return this.state.phase === 'aborted';
  }

  end(wanted: Exclude<Phase, 'running'>, reason: Ending): void {
    const { state } = this;
    const isFirst = state.phase === 'running';
    this.state = {
      phase: isFirst || PHASES.indexOf(wanted) > PHASES.indexOf(state.phase) ? wanted : state.phase,
      ending: isFirst || gravityOf(reason) > gravityOf(state.ending) ? reason : state.ending,
    };
    if (this.isClosed) for (const wake of this.onClose) wake();
    if (this.isAborted) this.onAbort.forEach((interrupt) => void interrupt());
  }

  /** Returns the function that stops listening. */
  whenAborted(listener: () => void): () => void {
    const key = this.listeners++;
    this.onAbort.add(key, listener);
    return () => this.onAbort.take(key);
  }

  /** Waits for a promise, but not past the moment that the run is closed. */
  async waitFor<T>(promise: Promise<T>): Promise<T | undefined> {
    if (this.isClosed) return undefined;
    let wake = () => {};
    const woken = new Promise<undefined>((resolve) => {
      wake = () => resolve(undefined);
    });
    this.onClose.add(wake);
    return Promise.race([promise, woken]).finally(() => this.onClose.delete(wake));
  }
}

/** Waits for something that must not be able to hold up a run. */
export function within(runtime: Runtime, limitMs: number, promise: Promise<void>): Promise<void> {
  return new Promise((resolve) => void promise.then(runtime.setTimer(limitMs, resolve)).then(resolve));
}
