import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Code, createClient } from '@connectrpc/connect';
import {
  createConnectTransport,
  createGrpcTransport,
  createGrpcWebTransport,
} from '@connectrpc/connect-node';
import { execa } from 'execa';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ExecutorService } from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { Health, HealthCheckResponse_ServingStatus } from '../../proto/gen/grpc/health/v1/health_pb.js';
import { canonicalJson, digestBytes } from '../../schemas/json.js';
import { identityDigest } from '../../schemas/service.js';
import { attach, callOf, ECHO, echo, portOf, startSdk } from '../../test/support/services.js';
import { defineEvaluator, defineExecutor, defineJudge, resourcePath, serve } from './sdk.entry.js';

const never = new Promise(() => {});
const jsonClient = ({ url }) =>
  createClient(ExecutorService, createConnectTransport({ baseUrl: url, httpVersion: '1.1' }));
const proxyOf = async (service, options) => (await attach([await startSdk(service, options)])).executor;

const log = vi.spyOn(console, 'error').mockImplementation(() => {});

describe('definitions', () => {
  it.each([
    [{ capabilites: {} }, 'did you mean "capabilities"'],
    [{ version: 1 }, 'version: must be of type string; put it in quotes'],
    [{ capabilities: { maxInFlight: 0 } }, 'capabilities.maxInFlight'],
    [{ fingerprintFacets: { at: Number.NaN } }, 'fingerprintFacets.at: is not JSON'],
    [{ execute: undefined, openSession() {} }, "or declare the capability protocol: 'session'"],
    [{ capabilities: { protocol: 'session' } }, 'openSession: must be a function'],
  ])('refuses %j', (overrides, message) => {
    expect(() => echo(overrides)).toThrow(message);
  });

  it('refuses two services of one kind, an empty token and a port in use', async () => {
    await expect(serve([echo(), echo({ version: '2' })])).rejects.toThrow('one port serves one executor');
    await expect(serve(echo(), { token: '' })).rejects.toThrow('token: is empty');
    await expect(serve(echo(), { port: portOf(await startSdk(echo())) })).rejects.toThrow('EADDRINUSE');
  });
});

describe('one port', () => {
  it('serves every protocol, and health without the token', async () => {
    const { url: baseUrl } = await startSdk(echo(), { token: 'sesame' });
    for (const transport of [
      createConnectTransport({ baseUrl, httpVersion: '1.1', useBinaryFormat: false }),
      createConnectTransport({ baseUrl, httpVersion: '2' }),
      createGrpcWebTransport({ baseUrl, httpVersion: '1.1' }),
      createGrpcTransport({ baseUrl }),
    ]) {
      const client = createClient(ExecutorService, transport);
      const headers = { authorization: 'Bearer sesame' };
      expect((await client.execute({ inputJson: '[1]' }, { headers })).outputJson).toBe('[1]');
      await expect(client.execute({ inputJson: '1' })).rejects.toMatchObject({ code: Code.Unauthenticated });
      const health = createClient(Health, transport);
      expect((await health.check({})).status).toBe(HealthCheckResponse_ServingStatus.SERVING);
      await expect(health.check({ service: 'other' })).rejects.toMatchObject({ code: Code.NotFound });
    }
  });

  it('waits for enough bytes to tell the protocol', async () => {
    const socket = connect({ port: portOf(await startSdk(echo())), host: '127.0.0.1', noDelay: true });
    await new Promise((resolve) => socket.write('P', resolve));
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    socket.write('OST /nothing HTTP/1.1\r\nHost: here\r\nConnection: close\r\n\r\n');
    expect(await text(socket)).toMatch(/^HTTP\/1.1 404/);
  });

  it('serves all three kinds, with their descriptors and calls intact', async () => {
    const usage = { inputTokens: 0, providerCost: { amount: 0.5, currency: 'USD' }, details: { cached: 1 } };
    const services = {
      executor: echo({ capabilities: { workspace: false, inputKinds: ['text'] }, schemas: { input: {} } }),
      evaluator: defineEvaluator({
        registryId: 'evaluator:length',
        version: '1',
        metrics: [{ metricId: 'n', valueType: 'numeric', direction: 'lower-is-better', scale: { min: 0 } }],
        bindings: [{ bindingId: 'all', sourceKind: 'output', pointer: '' }],
        evaluate: ({ bindings }) => ({
          results: [{ metricId: 'n', value: 0, evidence: { value: bindings } }],
        }),
      }),
      judge: defineJudge({
        registryId: 'judge:parrot',
        version: '1',
        fingerprintFacets: { model: 'none' },
        invoke: ({ prompt }) => ({ output: prompt, usage }),
      }),
    };
    const { resolve } = await attach([await startSdk(Object.values(services))]);
    const proxy = (kind) => resolve(kind, services[kind], []);
    for (const kind in services) expect(identityDigest(proxy(kind))).toBe(identityDigest(services[kind]));
    expect(await proxy('evaluator').evaluate({ ...callOf(0), bindings: { all: null } })).toMatchObject({
      results: [{ metricId: 'n', value: 0, evidence: { value: { all: null } } }],
    });
    const ask = { ...callOf(0), model: 'm', system: '', promptId: '', promptHash: '', metricIds: [] };
    for (const prompt of ['', '\ufeffé😀'])
      expect(await proxy('judge').invoke({ ...ask, prompt })).toMatchObject({ output: prompt, usage });
  });

  it('speaks mutual TLS', async () => {
    const directory = mkdtempSync(join(tmpdir(), 'evalmesh-tls-'));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    const [cert, key] = ['cert', 'key'].map((name) => join(directory, name));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test';
    const names = ['-addext', 'subjectAltName=IP:127.0.0.1', '-keyout', key, '-out', cert];
    execFileSync('openssl', [...request.split(' '), ...names], { stdio: 'ignore' });
    const tls = { cert: readFileSync(cert), key: readFileSync(key), clientCa: readFileSync(cert) };
    const { url } = await startSdk(echo(), { tls });
    const trusting = { url, caRef: `file:${cert}` };
    const { executor, directory: attached } = await attach([
      { ...trusting, certRef: `file:${cert}`, keyRef: `file:${key}` },
    ]);
    expect(attached.entries).toHaveLength(1);
    expect(await executor.execute(callOf('hi'))).toMatchObject({ output: 'hi' });
    await expect(attach([trusting])).rejects.toThrow(url);
    await expect(attach([{ url }])).rejects.toThrow('SELF_SIGNED');
    await expect(attach([{ ...trusting, certRef: `file:${key}`, keyRef: `file:${cert}` }])).rejects.toThrow(
      'PEM',
    );
  });
});

describe('replies', () => {
  it('carries any JSON exactly, however many calls are in flight', async () => {
    const executor = await proxyOf(echo({ capabilities: { maxInFlight: 500 } }));
    const inputs = fc.sample(fc.jsonValue({ stringUnit: 'grapheme' }), { seed: 1, numRuns: 500 });
    const replies = await Promise.all(inputs.map((input) => executor.execute(callOf(input))));
    expect(replies.map(({ output }) => canonicalJson(output))).toEqual(inputs.map((x) => canonicalJson(x)));
  });

  it('carries several outputs of 5 MB at once, and refuses past the limit', async () => {
    const execute = ({ input }) => ({ output: 'é'.repeat(input) });
    const executor = await proxyOf(echo({ capabilities: { maxInFlight: 8 }, execute }));
    const sizes = [2.5e6, 2.5e6, 17e6, 2.5e6];
    const replies = await Promise.all(sizes.map((size) => executor.execute(callOf(size))));
    expect(replies.map((reply) => reply.failure?.code ?? reply.output.length)).toEqual([
      2.5e6,
      2.5e6,
      'reply-too-large',
      2.5e6,
    ]);
    expect((await executor.execute(callOf('é'.repeat(17e6)))).failure.code).toBe('request-too-large');
  });

  it('names what is wrong with a reply, and goes on serving', async () => {
    const cases = [
      [{ output: { score: Number.NaN }, usage: { inputTokens: 3 } }, 'output-not-json'],
      [{ output: '\ud83d' }, 'output-not-json'],
      [{ output: new Date() }, 'output-not-json'],
      [{ output: 1, usage: { inputTokens: -1 } }, 'invalid-reply'],
      [{ output: 1, usage: { inputTokens: 2 ** 40 } }, 'invalid-reply'],
      [{ answer: 1 }, 'invalid-reply'],
      [{ failure: { code: 'has spaces' } }, 'invalid-reply'],
      [{}, 'invalid-reply'],
      [undefined, 'invalid-reply'],
      ['text', 'invalid-reply'],
      [{ output: Number.NaN, failure: { code: 'own' } }, 'own'],
      [{ output: null }, undefined],
    ];
    const executor = await proxyOf(echo({ execute: ({ input }) => cases[input][0] }));
    for (const [index, [, code]] of cases.entries())
      expect((await executor.execute(callOf(index))).failure?.code, `case ${index}`).toBe(code);
    expect((await executor.execute(callOf(0))).usage).toEqual({ inputTokens: 3 });
  });

  it('measures a call, unless its handler does', async () => {
    const execute = ({ input }) => (input === 'throw' ? Promise.reject(new Error()) : input);
    const running = await startSdk(echo({ execute }));
    const { executor } = await attach([running]);
    for (const send of [
      (input) => executor.execute(callOf(input)),
      (input) => jsonClient(running).execute({ inputJson: JSON.stringify(input) }),
    ]) {
      expect((await send({ output: 1, durationMs: 1234.5 })).durationMs).toBe(1234.5);
      for (const input of [{ output: 1 }, 'throw'])
        expect((await send(input)).durationMs).toBeTypeOf('number');
    }
  });

  it('logs a thrown error, and keeps its text off the wire', async () => {
    const error = new Error('the password is swordfish');
    const reply = await (await proxyOf(echo({ execute: () => Promise.reject(error) }))).execute(callOf(1));
    expect(reply.failure.code).toBe('executor-error');
    expect(JSON.stringify(reply)).not.toContain('swordfish');
    expect(log.mock.calls.flat()).toContain(error);
  });
});

describe('admission', () => {
  it('refuses another identity', async () => {
    const client = jsonClient(await startSdk(echo()));
    for (const [expectedIdentity, code] of [
      [{ ...ECHO, digest: identityDigest(echo()) }, undefined],
      [
        { ...ECHO, digest: identityDigest(echo({ fingerprintFacets: { a: 1 } })) },
        'service-identity-changed',
      ],
      [{ ...ECHO, version: '2' }, 'service-identity-changed'],
    ])
      expect((await client.execute({ inputJson: '1', expectedIdentity })).failure?.code).toBe(code);
  });

  it.each(['multiplex', 'unary'])('keeps a cancelled call in its slot until it returns: %s', async (path) => {
    const hung = [];
    const execute = ({ input, signal }) =>
      input === 'hang' ? new Promise((finish) => hung.push({ signal, finish })) : { output: 1 };
    const running = await startSdk(echo({ execute }));
    const { executor } = await attach([running]);
    const client = jsonClient(running);
    const send = (input, signal = new AbortController().signal) =>
      path === 'unary'
        ? client.execute({ inputJson: JSON.stringify(input) }, { signal }).catch(() => {})
        : executor.execute(callOf(input, { signal }));
    for (let round = 0; round < 3; round++) {
      const controller = new AbortController();
      const cancelled = send('hang', controller.signal);
      await vi.waitFor(() => expect(hung).toHaveLength(round + 1), 30_000);
      expect((await send('quick')).failure.code).toBe('rate-limited');
      controller.abort();
      await cancelled;
      await vi.waitFor(() => expect(hung[round].signal.aborted).toBe(true), 30_000);
      expect((await send('quick')).failure).toMatchObject({
        code: 'rate-limited',
        message: expect.stringContaining('1 of its 1 are held by handlers that have not returned'),
      });
      hung[round].finish({ output: 'late' });
      expect((await send('quick')).failure).toBeUndefined();
    }
  });

  it('goes around an endpoint whose handler never returns, and closes it without waiting', async () => {
    const stuck = await startSdk(echo({ execute: () => never }));
    const { executor } = await attach([stuck, await startSdk(echo())]);
    const first = await Promise.all(
      [1, 2].map((input) => executor.execute(callOf(input, { timeoutMs: 200 }))),
    );
    expect(first.map(({ failure }) => failure?.code)).toContain('timeout');
    for (const input of [3, 4]) expect((await executor.execute(callOf(input))).output).toBe(input);
    await stuck.close(3_600_000);
  });

  it('passes on the deadline and the trace context, and ends the call at the deadline', async () => {
    const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
    const execute = vi.fn(() => never);
    const { executor } = await attach([await startSdk(echo({ execute }))], { traceparent });
    expect((await executor.execute(callOf(1, { timeoutMs: 30 }))).failure.code).toBe('timeout');
    const [seen] = execute.mock.calls[0];
    expect(seen).toMatchObject({ timeoutMs: 30, traceparent });
    expect(seen.signal.reason.name).toBe('TimeoutError');
  });
});

describe('sessions', () => {
  const counter = (closed) =>
    defineExecutor({
      ...ECHO,
      capabilities: { protocol: 'session', maxInFlight: 4 },
      openSession({ sampleId }) {
        if (sampleId === 'bad') return { failure: { code: 'no-browser' } };
        let turns = 0;
        return { execute: () => ({ output: [sampleId, ++turns] }), close: () => closed.push(sampleId) };
      },
    });

  it('keeps each to its endpoint, and closes it once', async () => {
    const closed = [[], []];
    const servers = await Promise.all(closed.map((list) => startSdk(counter(list))));
    const { executor } = await attach(servers);
    const sessions = [];
    for (const sampleId of 'abcd') sessions.push(await executor.openSession(callOf(0, { sampleId })));
    for (const turn of [1, 2]) {
      const replies = await Promise.all(sessions.map((session) => session.execute(callOf(0))));
      expect(replies).toMatchObject([...'abcd'].map((id) => ({ output: [id, turn] })));
    }
    await Promise.all([sessions[0].close(), sessions[0].close()]);
    expect(closed.flat()).toEqual(['a']);
    expect((await sessions[0].execute(callOf(0))).failure.code).toBe('session-lost');
    expect(await executor.openSession(callOf(0, { sampleId: 'bad' }))).toEqual({
      failure: { code: 'no-browser' },
    });
    for (const server of servers) await server.close(0);
    expect(closed.map((list) => list.join('')).sort()).toEqual(['ac', 'bd']);
  });

  it('reaps an abandoned one', async () => {
    const closed = [];
    const session = await (await proxyOf(counter(closed), { sessionIdleMs: 50 })).openSession(callOf(0));
    await vi.waitFor(() => expect(closed).toEqual(['s']), 30_000);
    await session.close();
    expect(closed).toEqual(['s']);
  });
});

describe('preflight and workspaces', () => {
  it('checks requirements, and runs only allowed commands', async () => {
    const executor = await proxyOf(echo(), { allowedCommands: ['true', 'exit 3'] });
    const unmet = await executor.preflight({
      tools: ['node', 'no-such-tool'],
      files: ['package.json', 'no-such-file'],
      env: ['PATH', 'constructor'],
      preflight: ['true', 'exit 3', 'true; true'],
    });
    expect(unmet).toEqual([
      'the program "no-such-tool" is not on the PATH',
      '"no-such-file" does not exist',
      'the variable constructor is not set',
      'the command "exit 3" failed (exit 3)',
      `the command "true; true" is not on the service's allow-list, so it was not run`,
    ]);
  });

  it('fetches an archive once, checks it and keeps it private', async () => {
    const content = Buffer.from('an archive');
    const digest = digestBytes(content);
    const execute = ({ controls }) => ({
      output: readFileSync(resourcePath(controls.workspace.digest), 'utf8'),
    });
    const running = await startSdk(echo({ capabilities: { workspace: true, maxInFlight: 4 }, execute }));
    const fetchResource = vi.fn(async () => content);
    const { executor } = await attach([running], { fetchResource });
    const run = (digest) => executor.execute(callOf(0, { controls: { workspace: { digest } } }));
    expect(await Promise.all([run(digest), run(digest)])).toMatchObject(
      Array(2).fill({ output: 'an archive' }),
    );
    expect(fetchResource).toHaveBeenCalledOnce();
    expect(statSync(dirname(resourcePath(digest))).mode & 0o077).toBe(0);
    expect((await run(digestBytes('another'))).failure.message).toContain('does not have that digest');
  });
});

describe('shutdown', () => {
  it('loses no call that is made around it', async () => {
    let started = 0;
    const execute = async () => {
      started++;
      await new Promise(setImmediate);
      return { output: 1 };
    };
    const running = await startSdk(echo({ capabilities: { maxInFlight: 16 }, execute }));
    const { executor } = await attach([running]);
    let [answered, isClosed] = [0, false];
    const work = async () => {
      while (!isClosed) {
        const { failure } = await executor.execute(callOf(0));
        if (failure) expect(failure.code).toBe('unavailable');
        else if (++answered === 200) running.close().then(() => (isClosed = true));
      }
    };
    await Promise.all(Array.from({ length: 16 }, work));
    expect(answered).toBe(started);
  });

  it('finishes its calls on SIGTERM, and then exits', async () => {
    const script = `
      import { once } from 'node:events';
      import { defineExecutor, serve } from './services/sdk/sdk.entry.ts';
      setInterval(() => {}, 1000);
      async function execute() {
        process.send('started');
        await once(process, 'message');
        return { output: 'finished' };
      }
      process.send((await serve(defineExecutor({ ...${JSON.stringify(ECHO)}, execute }))).url);`;
    const child = execa('node', ['--import', 'tsx', '--input-type=module', '-e', script], {
      ipc: true,
      serialization: 'json',
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const { executor } = await attach([{ url: await child.getOneMessage() }]);
    const reply = executor.execute(callOf(0));
    await child.getOneMessage();
    child.kill('SIGTERM');
    await vi.waitFor(
      async () => expect((await executor.execute(callOf(0))).failure.code).toBe('unavailable'),
      30_000,
    );
    await child.sendMessage('go');
    expect(await reply).toMatchObject({ output: 'finished' });
    expect((await child).exitCode).toBe(0);
  });
});
