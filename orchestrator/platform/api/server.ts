import { createContextValues, type HandlerContext } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { addHealthRoutes } from '../../../proto/wire/health.js';
import { BINARY_OPTIONS, MAX_REQUEST_BYTES } from '../../../proto/wire/limits.js';
import {
  type Listener,
  type ListenOptions,
  listen,
  type RequestHandler,
} from '../../../proto/wire/listen.js';
import { authenticate, type Principal } from '../access/keys.js';
import { createRateLimit } from '../access/rate-limit.js';
import type { ApiCall, Monitor } from '../operations/monitor.js';
import { createReadiness, withProbes } from '../operations/probes.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { codeOf, recordKey, recordOutcome } from './call-record.js';
import { principalKey, unauthenticated } from './caller.js';
import { toApiError, translateErrors } from './errors.js';
import type { FileReader } from './file-reader.js';
import type { Exporter } from './result-routes.js';
import { endRevokedStreams } from './revocation.js';
import { addRoutes } from './routes.js';
import { limitValues } from './value-limit.js';

const DEFAULT_REQUESTS_PER_SECOND = 1000;
// By default, Connect would drop a misspelt `runId` or `reuse`, and garble gold that is not in UTF-8.
const STRICT_JSON = { ignoreUnknownFields: false, textDecoder: new TextDecoder('utf-8', { fatal: true }) };

export interface ApiOptions extends ListenOptions {
  exportRun: Exporter;
  readFiles: FileReader;
  /** Answers whatever is neither a call nor a probe. */
  servePages: RequestHandler;
  /** Takes the place of the stored keys. */
  authenticate?(headers: Headers): Promise<Principal | undefined>;
  /** For each key, on this replica. */
  requestsPerSecond?: number;
  /** Without one, there is no request log and no `/metrics`. */
  monitor?: Monitor;
  /** Ends open calls with its reason, and makes the server report that it is not ready. */
  shutdownSignal?: AbortSignal;
}

export function serveApi(orchestrator: Orchestrator, options: ApiOptions): Promise<Listener> {
  const { store } = orchestrator;
  const {
    monitor,
    shutdownSignal,
    authenticate: lookUp = (headers) => authenticate(store, headers),
  } = options;
  const onUnexpected = monitor?.onError ?? console.error;
  const identify = async (headers: Headers) => (await lookUp(headers)) ?? unauthenticated(headers);
  const limitRate = createRateLimit(options.requestsPerSecond ?? DEFAULT_REQUESTS_PER_SECOND);
  const findObstacle = createReadiness(store, shutdownSignal);
  const records = new WeakMap<object, ApiCall>();

  /** Runs on the headers alone, so a stranger cannot make the server read a body. */
  async function requestGate({ method, values, requestHeader, signal }: HandlerContext): Promise<void> {
    const record = Object.assign(values.get(recordKey) ?? { code: '' }, { rpc: method.name });
    try {
      const principal = await identify(requestHeader);
      Object.assign(record, { tenant: principal.tenant, actor: principal.actor });
      limitRate(principal);
      values.set(principalKey, principal);
    } catch (caught) {
      const error = toApiError(caught, signal, onUnexpected);
      record.code = codeOf(error);
      throw error;
    }
  }

  const handler = connectNodeAdapter({
    routes(router) {
      addRoutes(router, orchestrator, options.exportRun, options.readFiles);
      limitValues(router, MAX_REQUEST_BYTES);
      addHealthRoutes(router, async () => !(await findObstacle()));
    },
    fallback: withProbes(options.servePages, findObstacle, monitor),
    contextValues: (request) => createContextValues().set(recordKey, records.get(request)),
    requestGate,
    interceptors: [recordOutcome, translateErrors(onUnexpected), endRevokedStreams(identify)],
    jsonOptions: STRICT_JSON,
    binaryOptions: BINARY_OPTIONS,
    readMaxBytes: MAX_REQUEST_BYTES,
    shutdownSignal,
  });
  return listen((request, response) => {
    // A body that is too large or malformed reaches no interceptor, and so keeps this code.
    const record: ApiCall = { code: 'BAD_REQUEST', durationMs: 0 };
    const start = performance.now();
    records.set(request, record);
    response.once('close', () => {
      if (record.rpc) monitor?.onCall({ ...record, durationMs: performance.now() - start });
    });
    handler(request, response);
  }, options);
}
