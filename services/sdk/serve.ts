import { timingSafeEqual } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Code, ConnectError, type ConnectRouter, type HandlerContext } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { MultiplexService } from '../../proto/gen/evalmesh/v1/multiplex_service_pb.js';
import { addHealthRoutes } from '../../proto/wire/health.js';
import { BINARY_OPTIONS, MAX_MESSAGE_BYTES, MAX_RESOURCE_BYTES } from '../../proto/wire/limits.js';
import { type ListenOptions, listen } from '../../proto/wire/listen.js';
import { closeOnSignal } from '../../proto/wire/shutdown.js';
import { flushSpans } from '../../proto/wire/trace-context.js';
import type { Evaluator, Executor, Judge, ServicesByKind } from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import { digestBytes } from '../../schemas/json.js';
import { descriptorOf, type ServiceKind, serviceKey } from '../../schemas/service.js';
import { assertService } from './define.js';
import { Feeds } from './feeds.js';
import { withHeartbeats } from './heartbeats.js';
import { Host } from './host.js';
import { serveMultiplex } from './multiplex.js';
import { type RegisterOptions, register } from './register.js';
import { addEvaluatorRoutes, addExecutorRoutes, addJudgeRoutes } from './routes.js';
import { Sessions } from './sessions.js';

export interface ServeOptions extends Omit<ListenOptions, 'port'> {
  /** Default: $PORT, or else a free one. */
  port?: number;
  /** The bearer token that every call but a health check must carry. */
  token?: string;
  /** Registers this endpoint on start, and removes it on close. */
  register?: RegisterOptions;
  /** The commands that the default `Preflight` may run, each matched whole. Default: none. */
  allowedCommands?: readonly string[];
  /** How long calls get to finish on close. Default 25 s. */
  drainMs?: number;
  /** A session that is unused for this long is closed. Default 10 minutes. */
  sessionIdleMs?: number;
  /** Leaves out the line on stderr that says where it listens. */
  quiet?: boolean;
}

export interface RunningService {
  url: string;
  /** Refuses new calls, and cancels those still running after `drainMs`. */
  close(drainMs?: number): Promise<void>;
}

type AnyService = Executor | Evaluator | Judge;

/** While draining, a session's next call comes soon or never. */
const DRAINING_SESSION_IDLE_MS = 1000;
const SESSION_CLOSE_MS = 5000;

/** Serves up to one service of each kind over Connect, gRPC and gRPC-Web, until SIGTERM or SIGINT. */
export async function serve(
  services: AnyService | readonly AnyService[],
  options: ServeOptions = {},
): Promise<RunningService> {
  const { port = Number(process.env.PORT ?? 0), drainMs = 25_000, sessionIdleMs = 600_000 } = options;
  const { executor, evaluator, judge } = hostAll([services].flat());
  const hosts = [executor, evaluator, judge].filter((host) => host !== undefined);
  const sessions = new Sessions((error) => executor?.log('threw when closing a session', error));
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  let closing: Promise<void> | undefined;

  const routes = (router: ConnectRouter) => {
    const responders = {
      ...(executor && addExecutorRoutes(router, executor, sessions, options.allowedCommands)),
      ...(evaluator && addEvaluatorRoutes(router, evaluator)),
      ...(judge && addJudgeRoutes(router, judge)),
    };
    const feeds = new Feeds(MAX_MESSAGE_BYTES + (responders.putResource ? MAX_RESOURCE_BYTES : 0));
    router.service(MultiplexService, {
      multiplex: (requests, { signal }) =>
        serveMultiplex(requests, responders, { signal, stopped: stopped.signal, feeds }),
      feed: (requests) => feeds.serve(requests),
    });
    addHealthRoutes(router, () => !closing);
  };
  const handler = connectNodeAdapter({
    routes,
    readMaxBytes: MAX_MESSAGE_BYTES,
    binaryOptions: BINARY_OPTIONS,
    compressMinBytes: Number.POSITIVE_INFINITY,
    requestGate: options.token === undefined ? undefined : requireToken(options.token),
  });
  const listener = await listen(withHeartbeats(handler), { ...options, port });
  const reaper = setInterval(() => sessions.reap(sessionIdleMs), sessionIdleMs / 10).unref();

  let deadline = Number.POSITIVE_INFINITY;
  let deregister: (() => Promise<void>) | undefined;
  const drain = async () => {
    for (const { admission } of hosts) admission.isDraining = true;
    await deregister?.();
    const isIdle = () => sessions.isEmpty && hosts.every(({ admission }) => admission.isIdle);
    for (; !isIdle() && performance.now() < deadline; await sleep(20))
      sessions.reap(DRAINING_SESSION_IDLE_MS);
    for (const { admission } of hosts)
      admission.stopAll({ code: 'transport-error', message: 'the service shut down during the call' });
    stopped.abort();
    clearInterval(reaper);
    sessions.reap(0);
    for (const limit = performance.now() + SESSION_CLOSE_MS; !sessions.isEmpty && performance.now() < limit; )
      await sleep(20);
    await Promise.all([listener.close(), flushSpans()]);
    ignoreSignals();
  };
  const close = (withinMs = drainMs) => {
    deadline = Math.min(deadline, performance.now() + withinMs);
    closing ??= drain();
    return closing;
  };
  const ignoreSignals = closeOnSignal(close);

  try {
    deregister = options.register && (await register(options.register, listener.url));
  } catch (error) {
    await close(0);
    throw error;
  }
  if (!options.quiet)
    console.error(`Serving ${hosts.map(({ service }) => serviceKey(service)).join(', ')} at ${listener.url}`);
  return { url: listener.url, close };
}

function hostAll(services: readonly AnyService[]): { [Kind in ServiceKind]?: Host<ServicesByKind[Kind]> } {
  if (services.length === 0) refuse([], 'there is no service to serve; pass at least one');
  const hosts: Partial<Record<ServiceKind, Host>> = {};
  for (const service of services) {
    const kind = 'evaluate' in service ? 'evaluator' : 'invoke' in service ? 'judge' : 'executor';
    assertService(kind, service, descriptorOf(service));
    if (hosts[kind]) refuse([], `one port serves one ${kind}; give ${serviceKey(service)} its own`);
    hosts[kind] = new Host(kind, service);
  }
  return hosts as ReturnType<typeof hostAll>;
}

function requireToken(token: string): (context: HandlerContext) => void {
  if (!token.trim()) refuse(['token'], 'is empty; set it, or leave it out to serve without one');
  const fingerprint = (header: string) => Buffer.from(digestBytes(header));
  const expected = fingerprint(`Bearer ${token.trim()}`);
  return ({ requestHeader }) => {
    if (!timingSafeEqual(fingerprint(requestHeader.get('authorization') ?? ''), expected))
      throw new ConnectError('the bearer token is missing or wrong', Code.Unauthenticated);
  };
}
