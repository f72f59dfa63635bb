import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError } from '@connectrpc/connect';
import type { ListenOptions } from '../../../proto/wire/listen.js';
import type { Policy } from '../../../registry/policy.js';
import { EvalmeshError } from '../../../schemas/errors.js';
import { bookUsage, keepUsage } from '../../platform/access/usage.js';
import { createMonitor, type MonitorOptions } from '../../platform/operations/monitor.js';
import { markServed } from '../../platform/operations/restore-mark.js';
import { keepSweeping } from '../../platform/operations/retention.js';
import { warmResult } from '../../platform/results/locations.js';
import { createOrchestrator, type Orchestrator } from '../../platform/runs/orchestrator.js';
import { RunQueue } from '../../platform/runs/queue.js';
import { QueueWorker } from '../../platform/runs/queue-worker.js';
import { ConnectedRegistry } from '../../proxies/directory/connected-registry.js';
import { openStore, type Store, type StoreOptions } from '../../store/store.js';
import { addAuditConsumers, assertSharedKeys } from './join.js';
import { serveSite } from './site.js';

const DEFAULT_RUN_SLOTS = 256;
const DEFAULT_DRAIN_MS = 20_000;
/** How long the last writes of a hand-over may take, should NATS be away. */
const RELEASE_MS = 5000;

export interface ReplicaOptions extends ListenOptions, Policy, MonitorOptions {
  store: StoreOptions;
  runSlots?: number;
  requestsPerSecond?: number;
  /** How long `close` waits for calls in flight. */
  drainMs?: number;
  /** Durable consumers of the audit stream to create. */
  auditConsumers?: readonly string[];
}

export interface Replica {
  url: string;
  orchestrator: Orchestrator;
  /** Hands every run over, and closes the port and the store. A second call can shorten the first. */
  close(drainMs?: number): Promise<void>;
}

/** One server: the API on a port, and a worker on the queue. Any number of them can share a NATS. */
export async function startReplica(options: ReplicaOptions): Promise<Replica> {
  const store = await openStore(options.store);
  try {
    return await serveOn(store, options);
  } catch (error) {
    await store.close();
    throw error;
  }
}

async function serveOn(store: Store, options: ReplicaOptions): Promise<Replica> {
  const { runSlots = DEFAULT_RUN_SLOTS } = options;
  await markServed(store);
  const services = new ConnectedRegistry(store, options);
  const [queue] = await Promise.all([
    RunQueue.open(store.broker),
    'nats' in options.store && assertSharedKeys(store),
    addAuditConsumers(store, options.auditConsumers ?? []),
    store.broker.room.refresh(0),
  ]);
  const orchestrator = createOrchestrator({
    store,
    services,
    shared: true,
    onTracingProblem: (message) => monitor.onError(new EvalmeshError('TRACING_FAILED', message)),
    reserve: (ref) => queue.add(ref),
    async dispatch(ref, prepared) {
      prepared.close();
      await queue.add(ref);
      queue.wake(ref.tenant);
    },
  });

  const shutdown = new AbortController();
  setMaxListeners(0, shutdown.signal);
  const monitor = createMonitor(orchestrator, options);
  const api = await serveSite(orchestrator, { ...options, monitor, shutdownSignal: shutdown.signal });
  const worker = new QueueWorker(orchestrator, queue, {
    runSlots,
    onError: monitor.onError,
    onFinish(run, outcome) {
      monitor.onFinish(run, outcome);
      if (!shutdown.signal.aborted) void warmResult(store, run);
    },
  });
  keepUsage(store, monitor.onError, shutdown.signal);
  void keepSweeping(orchestrator, monitor, shutdown.signal);

  let closed: Promise<unknown> | undefined;
  async function close(drainMs = options.drainMs ?? DEFAULT_DRAIN_MS): Promise<void> {
    shutdown.abort(new ConnectError('this replica is stopping; try again', Code.Unavailable));
    await within(drainMs, worker.stop('drained'));
    closed ??= Promise.all([
      within(
        RELEASE_MS,
        worker
          .stop('now')
          .then(() => bookUsage(store))
          .then(() => store.broker.connection.flush()),
      ),
      api.close(),
    ]).then(() => Promise.all([services.close(), store.close()]));
    await closed;
  }
  return { url: api.url, orchestrator, close };
}

async function within(limitMs: number, task: Promise<unknown>): Promise<void> {
  const over = new AbortController();
  await Promise.race([task, sleep(limitMs, undefined, { signal: over.signal })]).catch(() => {});
  over.abort();
}
