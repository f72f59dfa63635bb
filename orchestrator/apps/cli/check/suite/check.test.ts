import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { TRACE_VERSION } from '../../../../../schemas/trace.js';
import { serve } from '../../../../../services/sdk/serve.js';
import { checkAddress } from './check.js';

const identity = { registryId: 'service', version: '1' };
const echo = ({ input }) => ({ output: input });
const verdicts = ({ findings }) => Object.fromEntries(findings.map(({ check, status }) => [check, status]));

async function checkSdk(service, options = {}) {
  const { url, close } = await serve({ ...identity, ...service }, { port: 0, quiet: true });
  return (await checkAddress(url, options).finally(() => close(0)))[0];
}

/** An executor that is nothing but JSON POST handlers. */
async function checkPlain(description, handlers, options = {}) {
  const server = createServer(async (request, response) => {
    const name = request.url.replace('/evalmesh.v1.ExecutorService/', '');
    const handle = { Describe: () => ({ ...identity, ...description }), ...handlers }[name];
    const reply = handle && (await handle(await json(request).catch(() => ({})), response));
    if (!response.headersSent) response.writeHead(handle ? 200 : 404).end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const checking = checkAddress(`http://127.0.0.1:${server.address().port}`, options);
  return (await checking.finally(() => server.close().closeAllConnections()))[0];
}
const Execute = ({ inputJson }) => ({ outputJson: inputJson });

function expectCaught(report, check) {
  expect(report.status).toBe('failed');
  expect(report.findings).toContainEqual({
    check,
    status: 'failed',
    detail: expect.any(String),
    fix: expect.any(String),
  });
}

/** Calls one tool, and honours the controls that it is not told to ignore. */
const agent =
  (ignored) =>
  async ({ controls: given, input, trialSeed }) => {
    const { allowedTools, mockInterception, mcpConfig } = { ...given, [ignored]: undefined };
    if (mcpConfig)
      await fetch(mcpConfig.mcpServers.check.url, { method: 'POST', body: '{"id":1,"method":"ping"}' });
    const output = mockInterception?.rules[0].replies[0] ?? 'real';
    const toolCalls = allowedTools ? [] : [{ tool: 'Read', input: {}, output, success: true }];
    const hits = ignored === 'stats' ? 0 : 1;
    const mockStats = mockInterception && { hits, misses: 0, perMock: { '*:1': hits } };
    return {
      output: [input, trialSeed ?? null],
      trace: {
        schemaVersion: TRACE_VERSION,
        turns: [],
        toolCalls,
        numTurns: 1,
        fullNumTurns: 1,
        numSubAgents: 0,
        mockStats,
      },
      usage: { inputTokens: 1, providerCost: { amount: 0.1, currency: 'USD' } },
    };
  };

/** A session executor whose answers come from a memory that `memoryOf` gives each session. */
const remembering = (memoryOf, answer, close = () => {}) => ({
  capabilities: { protocol: 'session' },
  openSession() {
    const memory = memoryOf();
    return {
      execute: ({ input }) => ({ output: answer(memory.push(input), memory) }),
      close: () => close(memory),
    };
  },
});

test('passes a minimal service of two handlers', async () => {
  const report = await checkPlain({ capabilities: { maxInFlight: 64 } }, { Execute });
  expect(report).toMatchObject({ status: 'passed', kind: 'executor', protocol: 'connect' });
  expect(verdicts(report)).toMatchObject({
    describe: 'passed',
    call: 'passed',
    unicode: 'passed',
    maxInFlight: 'passed',
  });
});

test('passes a service that declares everything and honours it, and says what it could not test', async () => {
  const report = await checkSdk({
    capabilities: {
      maxInFlight: 8,
      protocol: 'session',
      determinism: 'deterministic',
      seedControl: 'required',
      cancellation: 'cooperative',
      trace: 'required',
      usage: 'required',
      providerCost: 'required',
      inputKinds: ['text', 'json', 'messages'],
      artifactKinds: ['prompt', 'skill'],
      workspace: true,
      toolPolicy: 'allow-list',
      mcp: 'native-config',
      mockInterception: 'pre-tool-call',
      outputClassification: 'public',
    },
    schemas: { output: { type: 'array' } },
    openSession: () => ({ execute: agent(), close() {} }),
  });
  const { cancellation, outputClassification, ...rest } = verdicts(report);
  expect(outputClassification).toBe('untested');
  expect(cancellation).not.toBe('failed');
  expect(Object.values(rest)).toEqual(Array(18).fill('passed'));
});

const random = () => ({ output: randomUUID() });
const refuseIf = (isRefused) => (call) =>
  isRefused(call) ? { failure: { code: 'unsupported' } } : echo(call);
const withUsage = (usage) => () => ({ output: 1, usage });
let current = '';
let visits = 0;

test.each([
  ['determinism', { determinism: 'deterministic' }, random],
  ['seedControl', { seedControl: 'optional' }, random],
  ['usage', { usage: 'required' }, echo],
  ['usage', { usage: 'required' }, withUsage({ inputTokens: 0, outputTokens: 0 })],
  ['usage', { usage: 'unsupported' }, withUsage({ inputTokens: 1 })],
  ['usage', {}, withUsage({ inputTokens: 2, outputTokens: 2, totalTokens: 3 })],
  ['providerCost', { providerCost: 'required' }, echo],
  ['providerCost', { providerCost: 'unsupported' }, agent()],
  ['trace', { trace: 'required' }, echo],
  ['trace', { trace: 'optional' }, () => ({ output: 1, trace: { schemaVersion: TRACE_VERSION } })],
  ['inputKinds', { inputKinds: ['text', 'messages'] }, refuseIf(({ input }) => input.messages)],
  ['artifactKinds', { artifactKinds: ['baseline', 'skill'] }, refuseIf(({ artifact }) => artifact.content)],
  ['toolPolicy', { toolPolicy: 'allow-list' }, agent('allowedTools')],
  ['mockInterception', { mockInterception: 'pre-tool-call' }, agent('mockInterception')],
  ['mockInterception', { mockInterception: 'pre-tool-call' }, agent('stats')],
  ['mcp', { mcp: 'native-config' }, agent('mcpConfig')],
  [
    'workspace',
    { workspace: true, determinism: 'deterministic' },
    ({ controls }) => ({ output: controls ? visits++ : 0 }),
  ],
  [
    'maxInFlight',
    { maxInFlight: 8 },
    async ({ input }) => {
      current = input;
      await sleep(30);
      return { output: current };
    },
  ],
])('catches a false claim of %s: %j', async (check, capabilities, execute) => {
  expectCaught(await checkSdk({ capabilities, execute }), check);
});

test('catches calls at once that disturb a deterministic service, and does not blame them for chance', async () => {
  const capabilities = { maxInFlight: 4, determinism: 'deterministic' };
  let open = 0;
  async function execute() {
    const output = open++;
    await sleep(10);
    open--;
    return { output };
  }
  expect(verdicts(await checkSdk({ capabilities, execute }))).toMatchObject({
    determinism: 'passed',
    maxInFlight: 'failed',
  });
  expect(verdicts(await checkSdk({ capabilities, execute: random }))).toMatchObject({
    determinism: 'failed',
    maxInFlight: 'passed',
  });
});

test('catches sessions that share their memory', async () => {
  const shared = [];
  expectCaught(
    await checkSdk(
      remembering(
        () => shared,
        (_, memory) => memory.join(),
      ),
    ),
    'sessions',
  );
  const emptied = [];
  const counting = remembering(
    () => emptied,
    (count) => count,
    (memory) => memory.splice(0),
  );
  expectCaught(await checkSdk(counting), 'sessions');
  expect(
    verdicts(
      await checkSdk(
        remembering(
          () => [],
          (count) => count,
        ),
      ),
    ).sessions,
  ).toBe('passed');
});

/** Has one worker, for which calls queue. */
function oneWorker(workMs, heedsCancellation) {
  let queue = Promise.resolve();
  return (request, response) => {
    const closed = once(response, 'close');
    queue = queue.then(() => Promise.race([sleep(workMs), ...(heedsCancellation ? [closed] : [])]));
    return queue.then(() => Execute(request));
  };
}

function twoSlots() {
  let open = 0;
  return async (request) => {
    if (open >= 2) return { failure: { code: 'rate-limited' } };
    open++;
    await sleep(40);
    open--;
    return Execute(request);
  };
}

const cooperative = { capabilities: { cancellation: 'cooperative' } };

// These two checks let a service off when one round is unclear, which a busy machine can cause.
const timed = { retry: 2 };

test.concurrent.each([
  ['describe', {}, { Describe: () => ({ ...identity, version: randomUUID() }) }],
  ['describe', { schemasJson: '{"input":{"type":"text"}}' }, {}],
  ['call', {}, { Execute: () => ({ outputJson: 'Lima' }) }],
  ['call', {}, { Execute: () => ({ output: 'Lima' }) }],
  ['call', {}, { Execute: (_, response) => void response.writeHead(500).end() }],
  ['call', { capabilities: { protocol: 'session' } }, {}],
  [
    'unicode',
    {},
    {
      Execute(request, response) {
        const body = JSON.stringify(Execute(request));
        response.writeHead(200, { 'content-length': body.length }).end(body);
      },
    },
  ],
  ['identity', { multiplex: true }, {}],
  ['schemas', { schemasJson: '{"output":{"type":"number"}}' }, {}],
  ['workspace', { capabilities: { workspace: true } }, {}],
  ['sessions', { capabilities: { protocol: 'session' } }, { OpenSession: () => ({ sessionId: 'only' }) }],
  ['maxInFlight', { capabilities: { maxInFlight: 16 } }, { Execute: twoSlots() }],
  ['maxInFlight', { capabilities: { maxInFlight: 6 } }, { Execute: oneWorker(150) }],
  ['cancellation', cooperative, { Execute: oneWorker(400, false) }],
])('catches a plain service at fault in %s: %j', timed, async (check, description, handlers) => {
  expectCaught(await checkPlain(description, { Execute, ...handlers }), check);
});

test.concurrent('passes a service that stops work when cancelled', timed, async () => {
  expect(verdicts(await checkPlain(cooperative, { Execute: oneWorker(400, true) })).cancellation).toBe(
    'passed',
  );
});

test('a service that needs a particular call is tested once it is given', async () => {
  const picky = {
    capabilities: { determinism: 'deterministic' },
    execute: refuseIf(({ input, config }) => !input.a || !config.b),
  };
  const blind = await checkSdk(picky);
  expect(blind.status).toBe('inconclusive');
  expect(blind.findings[1]).toMatchObject({ status: 'untested', fix: expect.stringContaining('--input') });
  expectCaught(await checkSdk(picky, { input: { a: 1 } }), 'call');
  expect(verdicts(await checkSdk(picky, { input: { a: 1 }, config: { b: 1 } })).determinism).toBe('passed');
});

test('a call that never ends is a failure', async () => {
  expectCaught(await checkPlain({}, { Execute: () => new Promise(() => {}) }, { timeoutMs: 100 }), 'call');
});

const metric = {
  metricId: 'share',
  valueType: 'numeric',
  direction: 'higher-is-better',
  scale: { min: 0, max: 1 },
};

test.each([
  ['passed', [{ metricId: 'share', value: 0.5 }]],
  ['passed', [{ metricId: 'share', resultKind: 'not-applicable' }]],
  ['failed', [{ metricId: 'share', value: 50 }]],
  ['failed', [{ metricId: 'share', value: '0.5' }]],
  ['failed', [{ metricId: 'other', value: 0.5 }]],
])('an evaluator has %s with %j', async (status, results) => {
  expect(verdicts(await checkSdk({ metrics: [metric], evaluate: () => ({ results }) })).results).toBe(status);
});

const scoring = (score, metricIds) =>
  JSON.stringify({ scores: metricIds.map((metricId) => ({ metricId, score, reason: 'Right.' })) });

test.each([
  ['passed', (metricIds) => scoring(5, metricIds)],
  ['failed', (metricIds) => scoring(10, metricIds)],
  ['failed', (metricIds) => scoring(5, metricIds.slice(0, 1))],
  ['failed', () => 'Looks good.'],
])('a judge has %s (%#)', async (status, write) => {
  expect(
    verdicts(await checkSdk({ invoke: ({ metricIds }) => ({ output: write(metricIds) }) })).verdicts,
  ).toBe(status);
});
