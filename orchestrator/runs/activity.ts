import type { RunEvent } from '../../schemas/event.js';
import type { Gate } from '../core/run/gate.js';
import type { Store } from '../jetstream/store.js';
import type { RunRef } from '../jetstream/subjects.js';

const TICK_MS = 500;
const HEARTBEAT_MS = 2000;
/** An owner that has been silent for this long is taken to be gone. */
export const OWNER_SILENCE_MS = 10_000;

export interface Progress {
  total: number;
  completed: number;
  failed: number;
}

/** What an owner last told the other replicas. */
export interface Heartbeat {
  timeMs: number;
  progress: Progress;
  waitingFor?: string;
}

export const heartbeats = (store: Store, tenant: string) => store.bucket<Heartbeat>('heartbeats', tenant);
export const cancellations = (store: Store, tenant: string) =>
  store.bucket<{ actor: string }>('cancellations', tenant);

/** A run that this process owns: its live progress, and the means to end it. */
export class Activity {
  readonly progress: Progress = { total: 0, completed: 0, failed: 0 };
  readonly abort = new AbortController();
  readonly suspend = new AbortController();
  /** Settles when this process is done with the run, and rejects if it had to give the run up. */
  done: Promise<unknown> = Promise.resolve();
  /** The gates of the services that the run calls, by name. */
  gates: () => [string, Gate][] = () => [];
  private timer: NodeJS.Timeout | undefined;
  private told = { text: '', timeMs: 0 };

  constructor(
    private readonly store: Store,
    private readonly ref: RunRef,
  ) {}

  /** Leaves the run for another owner: once its calls in flight are recorded, or at once. */
  handOver(when: 'drained' | 'now'): void {
    this.suspend.abort();
    if (when === 'now') this.abort.abort();
  }

  /** Counts trials from the events, be they new or replayed. */
  observe(events: readonly RunEvent[], executeOnly = false): void {
    for (const { eventKind, data } of events) {
      const executed = eventKind === 'execution.attempt.completed' && data.retryDelayMs === undefined;
      if (executeOnly ? !executed : eventKind !== 'evaluation.record.completed') continue;
      this.progress.completed++;
      if ('failed' in data ? data.failed : 'errorCode' in data && data.errorCode) this.progress.failed++;
    }
  }

  heartbeat(): Heartbeat {
    const timeMs = Date.now();
    const [name, refusal] =
      this.gates()
        .map(([key, gate]) => [key, gate.refusal(timeMs)])
        .find(([, code]) => code) ?? [];
    const waitingFor =
      refusal && `${name}, which ${refusal === 'unavailable' ? 'cannot be reached' : 'is rate-limited'}`;
    return { timeMs, progress: { ...this.progress }, waitingFor };
  }

  /** Publishes progress and listens for a cancellation, until `stop`. */
  async start(): Promise<void> {
    this.timer = setTimeout(() => this.tick(), TICK_MS);
    await this.checkCancellation();
  }

  stop(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private async tick(): Promise<void> {
    const heartbeat = this.heartbeat();
    const text = JSON.stringify({ ...heartbeat, timeMs: 0 });
    try {
      if (text !== this.told.text || heartbeat.timeMs - this.told.timeMs >= HEARTBEAT_MS) {
        await heartbeats(this.store, this.ref.tenant).put(this.ref.runId, heartbeat);
        this.told = { text, timeMs: heartbeat.timeMs };
      }
      await this.checkCancellation();
    } catch {
      // The journal's writer meets the same trouble, and decides what becomes of the run.
    }
    this.timer?.refresh();
  }

  private async checkCancellation(): Promise<void> {
    if (await cancellations(this.store, this.ref.tenant).get(this.ref.runId)) this.abort.abort();
  }
}
