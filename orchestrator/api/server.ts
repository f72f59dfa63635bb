import type { HandlerContext } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { EvalmeshError } from '../../schemas/errors.js';
import { addHealthRoutes } from '../../services/sdk/health.js';
import { type Listener, type ListenOptions, listen } from '../../services/sdk/listen.js';
import { authenticate } from '../access/keys.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { principalKey } from './caller.js';
import { toConnectError, translateErrors } from './errors.js';
import { addRoutes } from './routes.js';

const MAX_REQUEST_BYTES = 32 * 2 ** 20;

export interface ApiOptions extends ListenOptions {
  /** Ends open calls with its reason, and makes the server report that it is not ready. */
  shutdownSignal?: AbortSignal;
}

export function serveApi(
  orchestrator: Orchestrator,
  { shutdownSignal, ...where }: ApiOptions,
): Promise<Listener> {
  const { store } = orchestrator;
  const handler = connectNodeAdapter({
    routes(router) {
      addRoutes(router, orchestrator);
      addHealthRoutes(router, () => !shutdownSignal?.aborted && !store.broker.connection.isClosed());
    },
    async requestGate({ values, requestHeader }: HandlerContext) {
      try {
        values.set(principalKey, await authenticate(store, requestHeader));
      } catch (error) {
        throw error instanceof EvalmeshError ? toConnectError(error) : error;
      }
    },
    interceptors: [translateErrors(console.error)],
    readMaxBytes: MAX_REQUEST_BYTES,
    shutdownSignal,
  });
  return listen(handler, where);
}
