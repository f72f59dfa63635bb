import type { Interceptor } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { addHealthRoutes } from '../../services/sdk/health.js';
import { type Listener, type ListenOptions, listen } from '../../services/sdk/listen.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { type Principal, principalKey } from './caller.js';
import { translateErrors } from './errors.js';
import { addRoutes } from './routes.js';

const MAX_REQUEST_BYTES = 32 * 2 ** 20;

export interface ApiOptions extends ListenOptions {
  authenticate(headers: Headers): Promise<Principal | undefined>;
}

export function serveApi(
  orchestrator: Orchestrator,
  { authenticate, ...where }: ApiOptions,
): Promise<Listener> {
  const identify: Interceptor = (next) => async (request) => {
    request.contextValues.set(principalKey, await authenticate(request.header));
    return next(request);
  };
  const handler = connectNodeAdapter({
    routes(router) {
      addRoutes(router, orchestrator);
      addHealthRoutes(router, () => !orchestrator.store.broker.connection.isClosed());
    },
    interceptors: [translateErrors(console.error), identify],
    readMaxBytes: MAX_REQUEST_BYTES,
  });
  return listen(handler, where);
}
