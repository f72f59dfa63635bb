import { setTimeout as sleep } from 'node:timers/promises';
import type { RequestHandler } from '../../../proto/wire/listen.js';
import type { Store } from '../../store/store.js';
import { AUDIT_STREAM } from '../../store/subjects.js';

const PROBE_TIMEOUT_MS = 2000;
const ROOM_AGE_MS = 250;

/** Unlike the store's own operations, a probe does not wait out an outage. */
export function probe<T>(request: Promise<T>): Promise<T | undefined> {
  return Promise.race([request, sleep(PROBE_TIMEOUT_MS, undefined, { ref: false })]).catch(() => undefined);
}

/** Probes need no key, so however many come at once, NATS is asked once. */
export function shared<T>(task: () => Promise<T>): () => Promise<T> {
  let running: Promise<T> | undefined;
  return () => {
    running ??= task().finally(() => {
      running = undefined;
    });
    return running;
  };
}

/** Why this replica cannot take work, if it cannot. */
export type Readiness = (exclude?: 'room') => Promise<string | undefined>;

export function createReadiness({ broker }: Store, shutdown?: AbortSignal): Readiness {
  const askJournal = shared(() => probe(broker.manager.streams.info(AUDIT_STREAM)));
  return async (exclude) => {
    if (shutdown?.aborted) return 'this replica is stopping';
    const [journal] = await Promise.all([askJournal(), exclude || broker.room.refresh(ROOM_AGE_MS)]);
    if (!exclude && broker.room.isFull) return 'the store is full';
    return journal ? undefined : 'NATS does not answer';
  };
}

/** Adds `/healthz`, `/readyz` and `/metrics` to a handler. */
export function withProbes(
  otherwise: RequestHandler,
  findObstacle: Readiness,
  monitor?: { metrics(): Promise<string> },
): RequestHandler {
  return async (request, response) => {
    const send = (status: number, text: string, type = 'text/plain') => {
      response.writeHead(status, { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-store' });
      response.end(text);
    };
    const [path, query] = request.url?.split('?') ?? [];
    if (path === '/healthz') send(200, 'ok\n');
    else if (path === '/readyz') {
      const obstacle = await findObstacle(query === 'exclude=room' ? 'room' : undefined);
      if (obstacle) send(503, `not ready: ${obstacle}\n`);
      else send(200, 'ready\n');
    } else if (path === '/metrics' && monitor)
      send(200, await monitor.metrics(), 'text/plain; version=0.0.4');
    else otherwise(request, response);
  };
}
