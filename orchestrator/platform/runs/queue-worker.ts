import { setTimeout as sleep } from 'node:timers/promises';
import { Slots } from '../../core/calls/slots.js';
import { keyOf, type Orchestrator } from './orchestrator.js';
import type { QueueEntry, RunQueue } from './queue.js';
import { takeRun, type WorkerListeners, type WorkerState } from './take-run.js';

const POLL_MS = 1000;
/** A consumer can lag a moment behind its stream, so a wake-up is followed by a few quick looks. */
const FIRST_POLL_MS = 20;

export interface WorkerOptions extends WorkerListeners {
  /** Runs at a time. Beyond that, each tenant that has none here may still have one. */
  runSlots: number;
}

/**
 * Takes runs from the queue, one for each free slot, and gives each slot to the tenant that holds the fewest.
 */
export class QueueWorker {
  private readonly taken = new Map<string, Promise<void>>();
  private readonly held = new Map<string, number>();
  /** The tenants that may have a run waiting, the least recently served first. */
  private waiting = new Set<string>();
  private readonly woken = new Set<string>();
  private readonly state: WorkerState;
  private nap = new AbortController();
  private napMs = POLL_MS;

  constructor(
    private readonly orchestrator: Orchestrator,
    private readonly queue: RunQueue,
    private readonly options: WorkerOptions,
  ) {
    this.state = { ...options, orchestrator, queue, probation: new Slots(1), isStopping: false };
    queue.onWake((tenant) => this.wake(tenant));
    void this.poll();
  }

  /** Takes no more, and hands each run over: when its calls in flight are recorded, or at once. */
  async stop(when: 'drained' | 'now'): Promise<void> {
    this.state.isStopping = true;
    this.nap.abort();
    const activities = [...this.orchestrator.active.values()];
    for (const activity of activities) activity.handOver(when);
    await Promise.allSettled([...this.taken.values(), ...activities.map(({ done }) => done)]);
  }

  private wake(tenant?: string): void {
    if (tenant !== undefined) this.woken.add(tenant);
    this.napMs = FIRST_POLL_MS;
    this.nap.abort();
  }

  private async poll(): Promise<void> {
    for (let listAt = 0; !this.state.isStopping; ) {
      this.nap = new AbortController();
      try {
        if (performance.now() >= listAt) {
          const tenants = await this.queue.tenants();
          this.waiting = new Set([...[...this.waiting].filter((tenant) => tenants.has(tenant)), ...tenants]);
          listAt = performance.now() + POLL_MS / 2;
        }
        for (const tenant of this.woken) this.waiting.add(tenant);
        this.woken.clear();
        if (await this.takeOne()) continue;
      } catch (error) {
        if (!this.state.isStopping) this.options.onError(error);
      }
      await sleep(this.napMs, undefined, { signal: this.nap.signal }).catch(() => {});
      this.napMs = Math.min(this.napMs * 4, POLL_MS);
    }
  }

  private async takeOne(): Promise<boolean> {
    const heldBy = (tenant: string) => this.held.get(tenant) ?? 0;
    for (const tenant of [...this.waiting].sort((a, b) => heldBy(a) - heldBy(b))) {
      if (this.state.isStopping || (this.taken.size >= this.options.runSlots && heldBy(tenant) > 0)) break;
      // A tenant's consumer that is between leaders must not hold up the others.
      const entry = await this.queue.take(tenant).catch((error) => {
        if (!this.state.isStopping) this.options.onError(error);
      });
      if (!entry) continue;
      this.waiting.delete(tenant);
      this.waiting.add(tenant);
      this.begin(entry);
      return true;
    }
    return false;
  }

  private begin(entry: QueueEntry): void {
    const { ref } = entry;
    const count = (change: number) => this.held.set(ref.tenant, (this.held.get(ref.tenant) ?? 0) + change);
    // After an outage, a run can be delivered to the replica that still has it.
    if (this.taken.has(keyOf(ref))) {
      entry.letGo();
      return;
    }
    count(1);
    const taking = takeRun(this.state, entry).finally(() => {
      entry.letGo();
      count(-1);
      this.taken.delete(keyOf(ref));
      this.wake();
    });
    this.taken.set(keyOf(ref), taking);
  }
}
