import { Code, ConnectError } from '@connectrpc/connect';
import { execa } from 'execa';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ExecutorService } from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { MultiplexService } from '../../proto/gen/evalmesh/v1/multiplex_service_pb.js';
import {
  attach,
  callOf,
  ECHO,
  echo,
  portOf,
  startGrpc,
  startPlain,
  startSdk,
} from '../../test/support/services.js';
import { within } from './channel.js';
import { describe as describeService } from './describe.js';

const CHANGED = 'service-identity-changed';
const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
const echoBody = ({ inputJson }) => ({ outputJson: inputJson });
const never = new Promise(() => {});
const codeOf = async (executor, input = 0) => (await executor.execute(callOf(input))).failure?.code;
const grpcEcho =
  (execute, description = ECHO) =>
  (router) =>
    router.service(ExecutorService, { describe: () => description, execute });

describe('describe', () => {
  it('works out what an address speaks', async () => {
    const offering = await startPlain(echoBody, { description: { ...ECHO, multiplex: true } });
    for (const [server, protocol] of [
      [await startSdk(echo()), 'multiplex'],
      [await startPlain(echoBody), 'connect'],
      [await startGrpc(grpcEcho(echoBody)), 'grpc'],
      [offering, 'connect'],
    ]) {
      const descriptor = { ...ECHO, capabilities: {} };
      expect(await describeService(`${server.url}/`)).toEqual([{ kind: 'executor', descriptor, protocol }]);
      expect(await (await attach([server])).executor.execute(callOf({ a: 1 }))).toMatchObject({
        output: { a: 1 },
      });
    }
  });

  it('says what is wrong with an address', async () => {
    const server = await startPlain(echoBody);
    for (const [description, message] of [
      [{ ...ECHO, version: 1 }, 'expected string'],
      [{ registryId: 'a' }, 'version'],
      [{ ...ECHO, capabilities: { determinism: 'determinstic' } }, 'did you mean "deterministic"'],
      [{ id: 'a' }, 'gives no "registryId"'],
    ]) {
      server.description = description;
      await expect(describeService(server.url)).rejects.toThrow(message);
    }
    await server.close();
    await expect(describeService(server.url)).rejects.toThrow(
      'cannot connect (ECONNREFUSED); start the service',
    );
    await expect(describeService(`localhost:${portOf(server)}`)).rejects.toThrow('must start with http://');
    await expect(describeService(server.url.replace('//', '//me:pw@'))).rejects.toThrow(
      'cannot hold credentials',
    );
    await expect(describeService({ url: server.url, tokenRef: 'sk-123' })).rejects.toThrow(
      'must name a secret',
    );
  });

  it("calls Python's standard HTTP/1.0 server, with many calls at once", async () => {
    const script = `
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/Describe"):
            reply = {"registryId": "executor:echo", "version": "1", "capabilities": {"maxInFlight": 64}}
        else:
            reply = {"outputJson": json.dumps([json.loads(body["inputJson"]), body["trialIndex"]])}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()`;
    const python = execa('python3', ['-c', script], { reject: false, stderr: 'ignore' });
    onTestFinished(() => void python.kill());
    const { value: port } = await python[Symbol.asyncIterator]().next();
    const { executor, directory } = await attach([{ url: `http://127.0.0.1:${port}` }]);
    expect(directory.entries[0].kinds).toEqual(['executor']);
    const inputs = Array.from({ length: 64 }, (_, index) => `é😀${index}`.repeat(500));
    const replies = await Promise.all(inputs.map((input) => executor.execute(callOf(input))));
    expect(replies).toEqual(inputs.map((input) => ({ output: [input, 0] })));
  });
});

describe('a JSON service', () => {
  it('gets zero values, the deadline, the trace context and its token', async () => {
    vi.stubEnv('ECHO_TOKEN', 'sesame\n');
    const execute = vi.fn(echoBody);
    const { url } = await startPlain(execute);
    const { executor } = await attach([{ url, tokenRef: 'env:ECHO_TOKEN' }], { traceparent });
    await executor.execute(callOf({ b: 1, a: 2 }, { timeoutMs: 1500 }));
    const [body, , { headers }] = execute.mock.calls[0];
    expect(body).toMatchObject({ trialIndex: 0, inputJson: '{"a":2,"b":1}', expectedIdentity: ECHO });
    expect(headers).toMatchObject({
      authorization: 'Bearer sesame',
      'connect-timeout-ms': '1500',
      traceparent,
    });
    expect(await executor.preflight({ tools: ['git'] })).toEqual([
      'the service has no Preflight to check them with',
    ]);
  });

  it('has each kind of trouble named, and no call made twice', async () => {
    const status = (code, headers, body) => (response) => response.writeHead(code, headers).end(body);
    const cases = [
      [() => ({ outputJson: 'bare words' }), { code: 'output-not-json' }],
      [() => ({ outputJson: 'NaN' }), { code: 'output-not-json' }],
      [() => ({ outputJson: '[1e999]' }), { code: 'output-not-json' }],
      [() => ({ outputJson: '9007199254740993' }), { code: 'output-not-json' }],
      [() => ({ outputJson: '"\\ud83d"' }), { code: 'output-not-json' }],
      [() => ({ outputJson: { a: 1 } }), { code: 'invalid-reply' }],
      [() => ({ output: 'wrong field' }), { code: 'invalid-reply' }],
      [() => ({ outputJson: '""', error: { code: 'boom' } }), { code: 'invalid-reply' }],
      [() => ({ outputJson: '1', failure: {} }), { code: 'invalid-reply' }],
      [() => ({ outputJson: '1', classification: 'top' }), { code: 'invalid-reply' }],
      [() => ({ failure: { code: 'own', retryAfterMs: 5 } }), { code: 'own', retryAfterMs: 5 }],
      [status(200, {}, '<html>'), { code: 'invalid-reply' }],
      [status(200, {}, Buffer.from('{"outputJson":"\\"\xe9\\""}', 'latin1')), { code: 'invalid-reply' }],
      [(response) => response.end(Buffer.alloc(65 * 2 ** 20)), { code: 'reply-too-large' }],
      [status(429, { 'retry-after': '2' }), { code: 'rate-limited', retryAfterMs: 2000 }],
      [status(500), { code: 'rpc-error' }],
      [status(400, {}, '{"code":"invalid_argument","message":"no"}'), { code: 'rpc-error' }],
      [status(503), { code: 'transport-error' }],
      [status(401), { code: 'unauthenticated' }],
      [status(307, { location: '/evalmesh.v1.ExecutorService/Execute' }), { code: 'rpc-error' }],
      [(response) => response.destroy(), { code: 'transport-error' }],
      [(response) => response.write('{"out', () => response.destroy()), { code: 'transport-error' }],
    ];
    const execute = vi.fn(({ inputJson }, response) => cases[inputJson][0](response));
    const server = await startPlain(execute);
    const { executor } = await attach([server]);
    for (const [index, [, failure]] of cases.entries())
      expect((await executor.execute(callOf(index))).failure, `case ${index}`).toMatchObject(failure);
    expect(execute).toHaveBeenCalledTimes(cases.length);
    await server.close();
    expect(await codeOf(executor)).toBe('unavailable');
  });

  it('has its own measure of a call passed on, and a bad one dropped', async () => {
    const measures = [12.5, 0, -1, 'NaN', 'soon', null, undefined];
    const server = await startPlain(({ inputJson }) => ({
      outputJson: '1',
      durationMs: measures[inputJson],
    }));
    const { executor } = await attach([server]);
    for (const index of measures.keys()) {
      const { output, durationMs } = await executor.execute(callOf(index));
      expect([output, durationMs]).toEqual([1, [12.5, 0][index]]);
    }
  });

  it('has the time spent on connecting taken off its clock', async () => {
    const steps = [];
    const { executor } = await attach([await startPlain(() => steps.push('call') && { outputJson: '1' })]);
    for (const input of [1, 2])
      await executor.execute(callOf(input, { restartClock: () => steps.push('clock') }));
    expect(steps).toEqual(['clock', 'call', 'call']);
  });

  it('sees a cancellation as a closed request', async () => {
    const controller = new AbortController();
    let isClosed = false;
    const server = await startPlain((_, response) => {
      response.on('close', () => (isClosed = true));
      controller.abort();
    });
    const reply = await (await attach([server])).executor.execute(callOf(0, { signal: controller.signal }));
    expect(reply.failure.code).toBe('cancelled');
    await vi.waitFor(() => expect(isClosed).toBe(true), 30_000);
  });
});

describe('a gRPC service', () => {
  it('has its statuses told apart from a lost connection', async () => {
    const errors = [
      new ConnectError('slow down', Code.ResourceExhausted),
      new ConnectError('Received message larger than max (5000000 vs. 4194304)', Code.ResourceExhausted),
      new ConnectError('broken', Code.Internal),
    ];
    const server = await startGrpc(
      grpcEcho(({ inputJson }, { requestHeader, timeoutMs }) => {
        if (inputJson === '"die"') return server.close().then(() => never);
        if (errors[inputJson]) throw errors[inputJson];
        return { outputJson: JSON.stringify([requestHeader.get('traceparent'), timeoutMs() !== undefined]) };
      }),
    );
    const { executor } = await attach([server], { traceparent });
    expect((await executor.execute(callOf('ok', { timeoutMs: 60_000 }))).output).toEqual([traceparent, true]);
    const codes = [];
    for (const input of [0, 1, 2, 'die', 'ok']) codes.push(await codeOf(executor, input));
    expect(codes).toEqual([
      'rate-limited',
      'request-too-large',
      'rpc-error',
      'transport-error',
      'unavailable',
    ]);
  });
});

describe('resource_exhausted', () => {
  it('is a rate limit, and so goes again for free, only if it says that the call was turned away', async () => {
    const cases = [
      ['Sending message exceeds the maximum configured message size.', 'reply-too-large'],
      ['Received message exceeds the maximum configured message size.', 'request-too-large'],
      ['grpc: trying to send message larger than max (5 vs. 4)', 'reply-too-large'],
      ['gRPC message exceeds maximum size 4194304: 5000000', 'request-too-large'],
      ['CUDA out of memory', 'rpc-error'],
      ['', 'rpc-error'],
      ['Concurrent RPC limit exceeded!', 'rate-limited'],
      ['Rate limit reached', 'rate-limited'],
      ['The rate limit was hit: 11 calls exceed the maximum of 10', 'rate-limited'],
      ['no room', 'rate-limited', { 'retry-after': '1' }],
    ];
    const execute = ({ inputJson }) => {
      throw new ConnectError(cases[inputJson][0], Code.ResourceExhausted, cases[inputJson][2]);
    };
    const asConnect = ({ inputJson }, response) => {
      const [message, , headers] = cases[inputJson];
      response.writeHead(429, headers).end(JSON.stringify({ code: 'resource_exhausted', message }));
    };
    for (const server of [await startGrpc(grpcEcho(execute)), await startPlain(asConnect)]) {
      const { executor } = await attach([server]);
      for (const [index, [message, code]] of cases.entries())
        expect(await codeOf(executor, index), message).toBe(code);
    }
  });

  it('leaves an HTTP 429 with another code a rate limit', async () => {
    const body = JSON.stringify({ code: 'unavailable', message: 'Try later.' });
    const { executor } = await attach([await startPlain((_, response) => response.writeHead(429).end(body))]);
    expect(await codeOf(executor, 0)).toBe('rate-limited');
  });
});

describe('a service whose stream cannot be fed', () => {
  it.each([
    [{}, 'stream'],
    [{ server: 'nginx' }, 'unary'],
  ])('gets the stream, unless a proxy would cut it off: %j', async (headers, output) => {
    const server = await startGrpc((router) => {
      grpcEcho(() => ({ outputJson: '"unary"' }), { ...ECHO, multiplex: true })(router);
      router.rpc(MultiplexService.method.multiplex, async function* (requests, { responseHeader }) {
        for (const [name, value] of Object.entries(headers)) responseHeader.set(name, value);
        const response = { case: 'execute', value: { outputJson: '"stream"' } };
        for await (const { calls } of requests)
          yield { replies: calls.map(({ callId }) => ({ callId, response })) };
      });
    });
    expect(await (await attach([server])).executor.execute(callOf(0))).toEqual({ output });
  });
});

describe('a stall of our own', () => {
  const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

  it('does not time out a gRPC reply that has come', async () => {
    const execute = (request) => stall(600) && echoBody(request);
    const { executor } = await attach([await startGrpc(grpcEcho(execute))]);
    expect(await executor.execute(callOf(1, { timeoutMs: 500 }))).toEqual({ output: 1 });
  });

  it('does not lose a call on a socket that the server closed meanwhile', async () => {
    const sockets = [];
    const server = await startPlain((body, _, { socket }) => sockets.push(socket) && echoBody(body));
    const { executor } = await attach([server]);
    await executor.execute(callOf(1));
    sockets[0].destroy();
    expect([await codeOf(executor), await codeOf(executor)]).toEqual(['unavailable', undefined]);
    expect(sockets).toHaveLength(2);
  });

  it('does not use up a time limit', async () => {
    const { signal } = within(200);
    stall(250);
    await new Promise((resolve) => setTimeout(() => setImmediate(resolve)));
    expect(signal.aborted).toBe(false);
    await vi.waitFor(() => expect(signal.aborted).toBe(true), 30_000);
  });
});

describe('a swapped service', () => {
  const other = { ...ECHO, fingerprintFacetsJson: '{"model":"b"}' };
  const starters = {
    sdk: (port, swap) => startSdk(echo(swap && { fingerprintFacets: { model: 'b' } }), { port }),
    plain: (port, swap) => startPlain(echoBody, { port, description: swap ? other : ECHO }),
    grpc: (port, swap) => startGrpc(grpcEcho(echoBody, swap ? other : ECHO), port),
  };

  it.each(Object.keys(starters))('is told from one that restarted: %s', async (name) => {
    let server = await starters[name](0);
    const { executor } = await attach([server]);
    for (const [swap, code] of [
      [undefined, undefined],
      [true, CHANGED],
    ]) {
      expect(await codeOf(executor)).toBeUndefined();
      await server.close();
      await vi.waitFor(async () => expect(await codeOf(executor)).toBe('unavailable'), 30_000);
      server = await starters[name](portOf(server), swap);
      expect(await codeOf(executor)).toBe(code);
    }
  });

  it('is found before signing when no connection was lost, even if it was swapped back', async () => {
    const server = await startPlain(echoBody);
    const { executor, confirmIdentity, directory } = await attach([server]);
    await executor.execute(callOf(0));
    await confirmIdentity();
    server.description = other;
    await expect(confirmIdentity()).rejects.toMatchObject({ code: CHANGED });
    server.description = ECHO;
    await expect(confirmIdentity()).rejects.toMatchObject({ code: CHANGED });
    expect(await codeOf(executor)).toBe(CHANGED);
    const nextRun = await directory.load('tenant');
    expect(await codeOf(nextRun.resolve('executor', ECHO, []))).toBeUndefined();
    await nextRun.confirmIdentity();
  });

  it('is found during a run, before it can be swapped back', async () => {
    const server = await startPlain(echoBody);
    const { executor } = await attach([server]);
    await executor.execute(callOf(0));
    server.description = other;
    await vi.waitFor(async () => expect(await codeOf(executor)).toBe(CHANGED), 30_000);
  });

  it('cannot be ruled out when a service has gone, unless it checked each call itself', async () => {
    const servers = [await startPlain(echoBody), await startSdk(echo())];
    const [plain, enforcing] = await Promise.all(servers.map((server) => attach([server])));
    await plain.executor.execute(callOf(0));
    await enforcing.executor.execute(callOf(0));
    for (const server of servers) await server.close();
    await enforcing.confirmIdentity();
    await expect(plain.confirmIdentity()).rejects.toMatchObject({ code: 'service-identity-unconfirmed' });
  });

  it('is found by a new owner that has made no call', async () => {
    const server = await startPlain(echoBody);
    const { executor, confirmIdentity } = await attach([server]);
    expect(executor.registryId).toBe(ECHO.registryId);
    await confirmIdentity();
    server.description = other;
    await expect(confirmIdentity()).rejects.toMatchObject({ code: CHANGED });
    await server.close();
    await expect(confirmIdentity()).rejects.toMatchObject({ code: 'service-identity-unconfirmed' });
  });
});

describe('several endpoints', () => {
  const named = (name, wait = () => {}) =>
    echo({
      capabilities: { maxInFlight: 2 },
      async execute({ input }) {
        await wait(input);
        return { output: name };
      },
    });

  it('share the load, and none gets more than it declared', async () => {
    let release = () => {};
    const released = new Promise((resolve) => (release = resolve));
    const { executor } = await attach([
      await startSdk(named('a', () => released)),
      await startSdk(named('b', () => released)),
    ]);
    const replies = Array.from({ length: 4 }, () => executor.execute(callOf(0)));
    expect(executor.endpointCount).toBe(2);
    expect(await codeOf(executor)).toBe('rate-limited');
    release();
    expect((await Promise.all(replies)).map(({ output }) => output).sort()).toEqual(['a', 'a', 'b', 'b']);
  });

  it('fail over, and take an endpoint back when it returns', async () => {
    const servers = [await startSdk(named('a')), await startSdk(named('b'))];
    const { executor } = await attach(servers);
    const pair = async () => {
      const replies = await Promise.all([executor.execute(callOf(0)), executor.execute(callOf(0))]);
      return replies.map((reply) => reply.output ?? reply.failure).sort();
    };
    expect(await pair()).toEqual(['a', 'b']);
    await servers[0].close();
    expect(await pair()).toEqual(['b', 'b']);
    expect(executor.endpointCount).toBe(1);
    await startSdk(named('c'), { port: portOf(servers[0]) });
    await vi.waitFor(async () => expect(await pair()).toEqual(['b', 'c']), 30_000);
    expect(executor.endpointCount).toBe(2);
  });

  it('must agree on what a version is', async () => {
    const servers = [await startSdk(echo()), await startSdk(echo({ capabilities: { maxInFlight: 9 } }))];
    await expect(attach(servers)).rejects.toThrow('capabilities.maxInFlight: was absent, now 9');
  });
});
