import { setTimeout as sleep } from 'node:timers/promises';
import type { NatsConnection, Subscription } from '@nats-io/transport-node';
import type { RunEvent } from '../../../schemas/event.js';
import { isTurn } from '../../../schemas/record.js';
import type { Entrant } from '../../core/analysis/race-course.js';
import type { Gate, Hindrance } from '../../core/calls/gate.js';
import type { Store } from '../../store/store.js';
import type { RunRef } from '../../store/subjects.js';
import type { StoredRun } from './documents.js';
import { AWAITED } from './outage.js';
import { isPresent, showPresence } from './presence.js';

const TICK_MS = 500;
const HEARTBEAT_MS = 1500;
const RETRY_MS = 1000;
/** An owner that has been silent for this long is taken to be gone. */
export const OWNER_SILENCE_MS = 4000;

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
  /** The epoch of an owner that is a command, and so shows its presence. */
  commandEpoch?: number;
  /** Of a race. */
  entrants?: Entrant[];
}

export const heartbeats = (store: Store, tenant: string) => store.bucket<Heartbeat>('heartbeats', tenant);
export const cancellations = (store: Store, tenant: string) =>
  store.bucket<{ actor: string }>('cancellations', tenant);
/** How many owners in a row have taken a run over, and died before it got any further. */
export const takeovers = (store: Store, tenant: string) => store.bucket<number>('takeovers', tenant);

/** Removes what the replicas told each other about a run that has finished. */
export async function forgetRun(store: Store, { tenant, runId }: RunRef): Promise<void> {
  const buckets = [heartbeats, cancellations, takeovers].map((open) => open(store, tenant));
  await Promise.all(buckets.map(async (bucket) => (await bucket.get(runId)) && bucket.delete(runId)));
}

const pendingCancellations = new WeakMap<NatsConnection, Map<string, Promise<boolean>>>();

/** Whether any of a tenant's runs is to be cancelled. Its runs share each look. */
function hasCancellations(store: Store, tenant: string): Promise<boolean> {
  const { connection } = store.broker;
  const looks = pendingCancellations.get(connection) ?? new Map<string, Promise<boolean>>();
  pendingCancellations.set(connection, looks);
  let look = looks.get(tenant);
  if (!look) {
    look = cancellations(store, tenant).hasAny();
    looks.set(tenant, look);
    setTimeout(() => looks.delete(tenant), TICK_MS / 2).unref();
  }
  return look;
}

export async function hasOwner(store: Store, run: StoredRun): Promise<boolean> {
  return !run.finished && !run.unclaimed && isOwnerAlive(store, run);
}

/**
 * Asks a command, and otherwise listens for a heartbeat or a new frame.
 * It compares no clocks, and an outage does not pass for silence.
 */
export async function isOwnerAlive(store: Store, { ref, last }: StoredRun): Promise<boolean> {
  const journal = store.run(ref.tenant, ref.runId);
  const beat = () => heartbeats(store, ref.tenant).get(ref.runId);
  const first = await beat();
  if (first?.value.commandEpoch === last.epoch) return isPresent(store, ref, last.epoch);
  for (let silentMs = 0; silentMs < OWNER_SILENCE_MS; silentMs += TICK_MS) {
    await sleep(TICK_MS);
    if ((await beat())?.revision !== first?.revision || (await journal.last())?.index !== last.index)
      return true;
  }
  return false;
}

const HINDRANCES: Record<Hindrance, string> = {
  unavailable: 'cannot be reached',
  outage: 'is unavailable for now',
  'rate-limited': 'is rate-limited',
};

/** A run that this process owns: its live progress, and the means to end it. */
export class Activity {
  readonly progress: Progress = { total: 0, completed: 0, failed: 0 };
  readonly abort = new AbortController();
  readonly suspend = new AbortController();
  /** Settles when this process is done with the run, and rejects if it had to give the run up. */
  done: Promise<void> = Promise.resolve();
  /** The gates of the services that the run calls, by name. */
  gates: () => [string, Gate][] = () => [];
  /** How the run's race stands, if it is one. */
  entrants: (() => Entrant[]) | undefined;
  /** Called once, when this owner has journalled its first result or begun to wait: the run has not killed it. */
  onSurvival: (() => void) | undefined;
  /** Who asked for the run to be cancelled. */
  cancelledBy: string | undefined;
  private epoch: number | undefined;
  private presence: Subscription | undefined;
  private awaited: string | undefined;
  private ticking = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;
  private told = { text: '', atMs: 0, revision: 0 };

  constructor(
    private readonly store: Store,
    private readonly ref: RunRef,
  ) {}

  /** Whether the run is being cancelled, and not handed over. */
  get isCancelled(): boolean {
    return this.abort.signal.aborted && !this.suspend.signal.aborted;
  }

  cancel(actor: string): void {
    this.cancelledBy ??= actor;
    this.abort.abort();
  }

  survive(): void {
    this.onSurvival?.();
    this.onSurvival = undefined;
  }

  /** Sits out one round of an outage. False once the run is cancelled or handed over. */
  async waitFor(what: string): Promise<boolean> {
    const signal = AbortSignal.any([this.abort.signal, this.suspend.signal]);
    this.awaited = what;
    this.survive();
    return sleep(RETRY_MS, true, { signal }).catch(() => false);
  }

  endWait(): void {
    this.awaited = undefined;
  }

  /** Leaves the run for another owner: once its calls in flight are recorded, or at once. */
  handOver(when: 'drained' | 'now'): void {
    this.suspend.abort();
    if (when === 'now') this.abort.abort();
  }

  /** Counts trials from the events, be they new or replayed. */
  observe(events: readonly RunEvent[], executeOnly = false): void {
    for (const { eventKind, data } of events) {
      const executed =
        eventKind === 'execution.attempt.completed'
          ? data.retryDelayMs === undefined && !isTurn(data)
          : eventKind === 'execution.conversation.ended';
      if (executeOnly ? !executed : eventKind !== 'evaluation.record.completed') continue;
      this.progress.completed++;
      if ('failed' in data ? data.failed : 'errorCode' in data && data.errorCode) this.progress.failed++;
    }
  }

  heartbeat(): Heartbeat {
    const timeMs = Date.now();
    const [name, refusal] =
      this.gates()
        .map(([key, gate]) => [key, gate.refusal(timeMs)] as const)
        .find(([, code]) => code) ?? [];
    const { trouble } = this.store.broker;
    const waitingFor =
      (trouble && AWAITED[trouble]) ?? this.awaited ?? (refusal && `${name}, which ${HINDRANCES[refusal]}`);
    return {
      timeMs,
      progress: { ...this.progress },
      waitingFor,
      commandEpoch: this.presence && this.epoch,
      entrants: this.entrants?.(),
    };
  }

  /** Publishes progress and listens for a cancellation, from the claim until `stop`. */
  async start(epoch: number, isCommand: boolean): Promise<void> {
    this.epoch = epoch;
    if (isCommand) this.presence = showPresence(this.store, this.ref, epoch);
    await Promise.all([isCommand && this.beat(), this.checkCancellation()]);
    this.timer = setTimeout(() => {
      this.ticking = this.tick();
    }, TICK_MS);
  }

  /** Resolves when the last heartbeat has landed. */
  stop(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.presence?.unsubscribe();
    return this.ticking;
  }

  private async tick(): Promise<void> {
    try {
      await this.beat();
      if (await hasCancellations(this.store, this.ref.tenant)) await this.checkCancellation();
    } catch {
      // The journal's writer meets the same trouble, and decides what becomes of the run.
    }
    this.timer?.refresh();
  }

  /**
   * The write is conditional, so that an owner with nothing to journal also learns that it has been replaced.
   */
  private async beat(): Promise<void> {
    const { tenant, runId } = this.ref;
    const heartbeat = this.heartbeat();
    const text = JSON.stringify({ ...heartbeat, timeMs: 0 });
    if (text === this.told.text && performance.now() - this.told.atMs < HEARTBEAT_MS) return;
    const bucket = heartbeats(this.store, tenant);
    let revision = await bucket.update(runId, heartbeat, this.told.revision);
    if (revision === undefined) {
      if ((await this.store.run(tenant, runId).last())?.epoch !== this.epoch) return this.handOver('now');
      revision = await bucket.put(runId, heartbeat);
    }
    this.told = { text, atMs: performance.now(), revision };
  }

  private async checkCancellation(): Promise<void> {
    const request = await cancellations(this.store, this.ref.tenant).get(this.ref.runId);
    if (request) this.cancel(request.value.actor);
  }
}
