import { setTimeout as sleep } from 'node:timers/promises';
import type { RequestHandler } from '../../../proto/wire/listen.js';
import type { Store } from '../../store/store.js';
import { AUDIT_STREAM } from '../../store/subjects.js';

const PROBE_TIMEOUT_MS = 2000;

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

export function createReadiness({ broker }: Store, shutdown?: AbortSignal): () => Promise<boolean> {
  const askJournal = shared(() => probe(broker.manager.streams.info(AUDIT_STREAM)));
  return async () => !shutdown?.aborted && (await askJournal()) !== undefined;
}

/** Adds `/healthz`, `/readyz` and `/metrics` to a handler. */
export function withProbes(
  otherwise: RequestHandler,
  isReady: () => Promise<boolean>,
  monitor?: { metrics(): Promise<string> },
): RequestHandler {
  return async (request, response) => {
    const send = (status: number, text: string, type = 'text/plain') => {
      response.writeHead(status, { 'content-type': `${type}; charset=utf-8`, 'cache-control': 'no-store' });
      response.end(text);
    };
    const path = request.url?.split('?')[0];
    if (path === '/healthz') send(200, 'ok\n');
    else if (path === '/readyz') (await isReady()) ? send(200, 'ready\n') : send(503, 'not ready\n');
    else if (path === '/metrics' && monitor) send(200, await monitor.metrics(), 'text/plain; version=0.0.4');
    else otherwise(request, response);
  };
}
