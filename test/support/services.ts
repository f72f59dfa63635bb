// Services and calls for the tests of the SDK, the proxies and the registry.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { ConnectRouter } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { onTestFinished } from 'vitest';
import { attachServices } from '../../orchestrator/proxies/directory/attached.js';
import type { LoadOptions } from '../../orchestrator/proxies/directory/run-services.js';
import type { Address } from '../../registry/address.js';
import type { ExecuteCall } from '../../schemas/calls.js';
import { defineExecutor, type ExecutorDefinition, serve } from '../../services/sdk/sdk.entry.js';

export const ECHO = { registryId: 'executor:echo', version: '1' };

export const echo = (overrides: Partial<ExecutorDefinition> = {}) =>
  defineExecutor({ ...ECHO, execute: ({ input }) => ({ output: input }), ...overrides });

export const portOf = ({ url }: { url: string }) => Number(new URL(url).port);

export function callOf(input: ExecuteCall['input'], overrides: Partial<ExecuteCall> = {}): ExecuteCall {
  return {
    runId: 'run',
    executionPlanDigest: 'sha256:0',
    sampleId: 's',
    variantId: 'v',
    trialIndex: 0,
    idempotencyKey: 'key',
    attemptNumber: 1,
    signal: new AbortController().signal,
    config: {},
    input,
    ...overrides,
  };
}

export async function startSdk(...[services, options]: Parameters<typeof serve>) {
  const running = await serve(services, { port: 0, quiet: true, ...options });
  onTestFinished(() => running.close(0));
  return running;
}

type Respond = (body: Record<string, string>, response: ServerResponse, request: IncomingMessage) => unknown;

/** Two JSON handlers, as a team would write without the SDK. What `execute` returns is the reply. */
export async function startPlain(execute: Respond, { port = 0, description = ECHO as object } = {}) {
  const state = { description };
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    const method = request.url?.replace('/evalmesh.v1.ExecutorService/', '');
    if (method !== 'Describe' && method !== 'Execute') return void response.writeHead(404).end();
    const reply = method === 'Describe' ? state.description : await execute(body, response, request);
    if (reply?.constructor === Object) response.end(JSON.stringify(reply));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = async () => {
    server.close().closeAllConnections();
  };
  onTestFinished(close);
  return Object.assign(state, { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close });
}

/** Speaks gRPC over HTTP/2, and nothing else. */
export async function startGrpc(routes: (router: ConnectRouter) => void, port = 0) {
  const server = createHttp2Server(connectNodeAdapter({ routes, connect: false, grpcWeb: false }));
  const sessions: { destroy(): void }[] = [];
  server.on('session', (session) => sessions.push(session));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = async () => {
    server.close();
    for (const session of sessions) session.destroy();
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}

/** One run's view of the services at these addresses, and its proxy for `executor:echo@1`. */
export async function attach(addresses: Address[], options?: LoadOptions) {
  const directory = await attachServices(addresses);
  onTestFinished(() => directory.close());
  const services = await directory.load('tenant', options);
  return {
    ...services,
    directory,
    get executor() {
      return services.resolve('executor', ECHO, []);
    },
  };
}
