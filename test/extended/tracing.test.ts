// Runs that export to a local OTLP receiver. test/real/tracing.test.ts has the real collector.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { context, defaultTextMapGetter, propagation, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { execaNode } from 'execa';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { evaluate, executeEvaluation } from '../../orchestrator/apps/library/core.entry.js';
import { readSettings } from '../../orchestrator/platform/tracing/settings.js';
import { defineJudge } from '../../services/sdk/sdk.entry.js';
import { freePorts } from '../support/child.js';
import { follow, project, shell, start } from '../support/manual.js';
import { contractOf, served, solver } from '../support/runs.js';
import { named, pathOf, spansIn } from '../support/spans.js';
import { standIn } from '../support/stand-in.js';

// This process is the service's, and has an OpenTelemetry setup of its own.
const own = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(own)] }).register();
const ownSpans = () =>
  own.getFinishedSpans().map((span) => ({
    name: span.name,
    ...span.spanContext(),
    parentSpanId: span.parentSpanContext?.spanId,
  }));

afterEach(() => {
  own.reset();
  vi.unstubAllEnvs();
});

async function listening(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const variablesFor = (url) => ({
  OTEL_EXPORTER_OTLP_ENDPOINT: url,
  OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
});

/** It answers once `ready` resolves. */
async function receiver(ready = undefined) {
  const [spans, headers] = [[], []];
  const url = await listening(async (request, response) => {
    const body = await json(request);
    await ready;
    headers.push(request.headers);
    spans.push(...spansIn(body));
    response.end('{}');
  });
  const spansOf = (runId, count) =>
    vi.waitFor(() => {
      const found = spans.filter(({ attributes }) => attributes['evalmesh.run.id'] === runId);
      expect(found).toHaveLength(count);
      return found;
    }, 60_000);
  return { variables: variablesFor(url), headers, spansOf };
}

const { executor } = solver({
  async execute({ input }) {
    await new Promise(setImmediate);
    trace.getTracer('solver').startSpan(`work on ${input}`).end();
    if (input === 'GOLD-b') return { failure: { code: 'refused', message: 'GOLD-message' } };
    const usage = { inputTokens: 7, outputTokens: 2, providerCost: { amount: 0.5, currency: 'USD' } };
    return { output: 'GOLD-output', usage };
  },
});

const judge = defineJudge({
  registryId: 'judge:house',
  version: '1',
  invoke: () => ({
    output: JSON.stringify({ scores: [{ metricId: 'kind', score: 4, reason: 'GOLD-reason' }] }),
  }),
});

const samples = ['a', 'b'].map((id) => ({ sampleId: id, input: `GOLD-${id}`, expected: 'GOLD-expected' }));
const config = { model: 'small' };
const contract = (overrides = {}) =>
  contractOf(0, {
    dataset: { datasetId: 'secrets', version: '1', samples },
    variants: [{ variantId: 'new', executor: { registryId: 'executor:solver', version: '1', config } }],
    evaluators: [
      { evaluatorKind: 'exact-match' },
      {
        evaluatorKind: 'rubric-judge',
        evaluatorId: 'tone',
        rubrics: [{ metricId: 'kind', criterionId: 'kind', prompt: 'Grade it.', rubric: '5 is kind.' }],
        judges: [{ memberId: 'a', model: 'large', judge: { registryId: 'judge:house', version: '1' } }],
      },
    ],
    decision: undefined,
    ...overrides,
  });
/** The run, two trials, two executions and one judge's call. */
const SPAN_COUNT = 6;

const run = (url, runId, flags = '') =>
  `evalmesh run contract.json --service ${url} --run-id ${runId} ${flags}`;

function expectJoined(spans) {
  const work = ownSpans().filter(({ name }) => name.startsWith('work'));
  expect(work).toHaveLength(2);
  for (const span of work) {
    expect(pathOf(spans, span)).toBe(`run release > trial new > chat small > ${span.name}`);
    const call = spans.find(({ spanId }) => spanId === span.parentSpanId);
    expect(`work on GOLD-${call.attributes['evalmesh.sample.id']}`).toBe(span.name);
  }
}

it('exports trials, calls and scores without gold, and a reused call as one that cost nothing', async () => {
  const [{ variables, headers, spansOf }, { url }] = await Promise.all([
    receiver(),
    served([executor, judge]),
  ]);
  const cwd = project({ 'contract.json': contract() });
  await shell(cwd, run(url, 'first'), { ...variables, OTEL_EXPORTER_OTLP_HEADERS: 'x-team=evals' });
  const spans = await spansOf('first', SPAN_COUNT);
  expectJoined(spans);
  expect(JSON.stringify(spans)).not.toContain('GOLD');
  expect(headers[0]['x-team']).toBe('evals');
  expect(named(spans, 'run release')).toMatchObject([
    { resource: { 'service.name': 'evalmesh' }, attributes: { 'evalmesh.run.status': 'completed' } },
  ]);

  const find = (name, id) =>
    named(spans, name).find(({ attributes }) => attributes['evalmesh.sample.id'] === id);
  expect(find('chat small', 'a').attributes).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'small',
    'gen_ai.usage.input_tokens': 7,
    'gen_ai.usage.output_tokens': 2,
    'evalmesh.cost.amount': 0.5,
    'evalmesh.call.source': 'called',
  });
  expect(pathOf(spans, find('chat large', 'a'))).toBe('run release > trial new > chat large');
  expect(find('chat small', 'b')).toMatchObject({
    status: { code: 2 },
    attributes: { 'error.type': 'refused' },
  });
  const scoresOf = (id) =>
    find('trial new', id).events.map((event) => [
      event.name,
      event['gen_ai.evaluation.name'],
      event['gen_ai.evaluation.score.value'],
      'error.type' in event,
    ]);
  expect(scoresOf('a')).toEqual([
    ['gen_ai.evaluation.result', 'correct', 0, false],
    ['gen_ai.evaluation.result', 'kind', 4, false],
  ]);
  expect(scoresOf('b')).toEqual([
    ['gen_ai.evaluation.result', 'correct', undefined, true],
    ['gen_ai.evaluation.result', 'kind', undefined, true],
  ]);

  await shell(cwd, run(url, 'second', '--from first'), variables);
  const again = await spansOf('second', SPAN_COUNT);
  const calls = again.filter(({ attributes }) => attributes['evalmesh.call.source']);
  expect(calls.map(({ name }) => name).sort()).toEqual([
    'reused evaluation',
    'reused execution',
    'reused execution',
  ]);
  for (const { attributes } of calls) {
    expect(attributes['evalmesh.call.reused_from']).toBe('first');
    expect(Object.keys(attributes).filter((key) => /gen_ai|cost/.test(key))).toEqual([]);
  }
  expect(named(again, 'trial new').flatMap(({ events }) => events)).toHaveLength(4);
});

it("joins a service's spans on unary calls too, and exports gold when asked, unless the policy withholds it", async () => {
  const [{ variables, spansOf }, service] = await Promise.all([receiver(), served([executor, judge])]);
  const paths = new Set();
  const http1Only = await listening((incoming, outgoing) => {
    paths.add(incoming.url);
    const forwarded = request(service.url + incoming.url, { method: 'POST', headers: incoming.headers });
    incoming
      .pipe(forwarded)
      .on('response', (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)));
  });
  const withGold = { ...variables, EVALMESH_OTEL_GOLD: 'true' };
  await shell(project({ 'contract.json': contract() }), run(http1Only, 'gold'), withGold);
  const spans = await spansOf('gold', SPAN_COUNT);
  expect(paths).toContain('/evalmesh.v1.ExecutorService/Execute');
  expectJoined(spans);
  for (const part of ['a', 'output', 'expected', 'reason', 'message'])
    expect(JSON.stringify(spans)).toContain(`GOLD-${part}`);

  const withheld = contract({ policy: { evidence: { evaluatorEvidence: 'none' } } });
  await shell(project({ 'contract.json': withheld }), run(service.url, 'withheld'), withGold);
  expect(JSON.stringify(await spansOf('withheld', SPAN_COUNT))).not.toContain('GOLD');
});

it('ends before a slow collector answers, which still gets the spans, and succeeds without one', async () => {
  let answer: (value?: unknown) => void;
  const slow = await receiver(new Promise((resolve) => (answer = resolve)));
  const [{ url }, [closed]] = await Promise.all([served(solver().executor), freePorts(1)]);
  const cwd = project({ 'contract.json': contractOf(40) });
  for (const [runId, variables, said] of [
    ['slow', { ...slow.variables, OTEL_EXPORTER_OTLP_TIMEOUT: '60000' }, 'has not taken the last spans'],
    [
      'absent',
      { ...variablesFor(`http://127.0.0.1:${closed}`), OTEL_EXPORTER_OTLP_TIMEOUT: '1500' },
      'the collector',
    ],
    ['mistyped', { ...slow.variables, OTEL_EXPORTER_OTLP_PROTOCOL: 'htp' }, 'this run is not traced'],
  ]) {
    const { exitCode, stdout, stderr } = await shell(cwd, run(url, runId), variables);
    expect({ exitCode, verdict: stdout.split(' ')[0] }).toEqual({ exitCode: 0, verdict: 'PROGRESS' });
    expect(stderr).toContain(said);
    answer();
  }
  expect(named(await slow.spansOf('slow', 161), 'invoke_agent solver')).toHaveLength(80);
});

it('does not have a program wait for a collector that refuses connections', async () => {
  const [port] = await freePorts(1);
  const env = { ...variablesFor(`http://127.0.0.1:${port}`), OTEL_EXPORTER_OTLP_TIMEOUT: '60000' };
  const program = createRequire(import.meta.url).resolve('#entry/span-sender');
  const sender = execaNode(program, [JSON.stringify(readSettings(env))], { env, ipc: false, reject: false });
  onTestFinished(() => void sender.kill());
  const context = { traceId: '1'.repeat(32), spanId: '1'.repeat(16), traceFlags: 1 };
  const times = { startTime: [1, 0], endTime: [1, 0] };
  const span = { context, name: 'run', kind: 0, status: {}, attributes: {}, links: [], events: [], ...times };
  sender.stdin.write(`${JSON.stringify({ spans: [span], flush: true })}\n`);
  const said = [];
  for await (const line of createInterface(sender.stdout)) if (said.push(JSON.parse(line)) === 2) break;
  expect(said).toEqual([{ problem: expect.stringContaining('is not listening') }, { flushed: true }]);
});

it('loads nothing of OpenTelemetry without the variables', async () => {
  const { url } = await served(solver().executor);
  const cwd = project({
    'contract.json': contractOf(40),
    'hooks.mjs': `import { appendFileSync } from 'node:fs';
      export const load = (url, context, next) => (appendFileSync('loaded.txt', url + '\\n'), next(url, context));`,
    'watch.mjs': `import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);`,
  });
  await follow(cwd, run(url, 'r'), { NODE_OPTIONS: '--import ./watch.mjs', OTEL_EXPORTER_OTLP_ENDPOINT: '' });
  const files = readFileSync(join(cwd, 'loaded.txt'), 'utf8').match(/(?<=^file:\/\/).*\/dist\/.*/gm);
  expect(files.length).toBeGreaterThan(5);
  expect(files.filter((file) => readFileSync(file, 'utf8').includes('@opentelemetry/'))).toEqual([]);
});

it("passes a call's context on to an HTTP endpoint, a model's API and a script", async () => {
  const content = [{ type: 'output_text', text: 'yes' }];
  const app = await standIn(() => ({
    body: { status: 'completed', output: [{ type: 'message', content }] },
  }));
  const { variables, spansOf } = await receiver();
  const cwd = project({
    'services.json': {
      services: [
        { service: 'http', endpoint: app.url, body: { input: '{{input}}' } },
        { service: 'openai', baseUrl: app.url },
        {
          service: 'command',
          registryId: 'executor:script',
          executablePath: process.execPath,
          arguments: ['s.mjs'],
        },
      ],
    },
    's.mjs': `console.log(JSON.stringify({ schemaVersion: 'omk.custom-executor-exchange/v1', resultStatus: 'completed',
      output: { value: process.env.TRACEPARENT, classification: 'public' } }));`,
    'contract.json': contract({
      dataset: { datasetId: 'one', version: '1', samples: samples.slice(0, 1) },
      variants: [['http'], ['openai', config], ['script']].map(([name, config]) => ({
        variantId: name,
        executor: { registryId: `executor:${name}`, version: '1', config },
      })),
      evaluators: [{ evaluatorKind: 'exact-match' }],
    }),
  });
  const script = 'evalmesh run contract.json --services services.json --run-id r; evalmesh sample r a --json';
  const seen = (await follow(cwd, script, variables)) + JSON.stringify(app.requests);
  const calls = (await spansOf('r', 7)).filter(({ attributes }) => attributes['evalmesh.call.source']);
  expect(calls.map(({ traceId, spanId }) => seen.includes(`00-${traceId}-${spanId}-01`))).toEqual([
    true,
    true,
    true,
  ]);
});

it("exports on a server, under the submitter's span", async () => {
  const [{ variables, spansOf }, { url }, [port]] = await Promise.all([
    receiver(),
    served([executor, judge]),
    freePorts(1),
  ]);
  const cwd = project();
  const server = await start(cwd, `evalmesh serve --port ${port}`, /API key: \S+\s/, variables);
  const [, key] = server.output.match(/API key: (\S+)/);
  const address = `http://127.0.0.1:${port}`;
  await follow(cwd, `evalmesh registry add ${url}`, { EVALMESH_SERVER: address, EVALMESH_API_KEY: key });
  const [traceId, parentSpanId] = ['a'.repeat(32), 'b'.repeat(16)];
  const response = await fetch(`${address}/evalmesh.v1.RunService/SubmitRun`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${key}`,
      'content-type': 'application/json',
      traceparent: `00-${traceId}-${parentSpanId}-01`,
    },
    body: JSON.stringify({ runId: 'served', contractJson: JSON.stringify(contract()) }),
  });
  expect(response.status, await response.text()).toBe(200);
  const spans = await spansOf('served', SPAN_COUNT);
  expectJoined(spans);
  expect(named(spans, 'run release')).toMatchObject([
    { traceId, parentSpanId, attributes: { 'evalmesh.tenant': 'default' } },
  ]);
  expect(await server.end('SIGTERM')).toBe(0);
});

it('exports from the library, under the active span, and gives each trial of a large run its own trace', async () => {
  const { variables, spansOf } = await receiver();
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  const declaration = (samples) => ({
    dataset: { datasetId: 'release', samples },
    variants: [{ variantId: 'new', execution: { executor, config } }],
    evaluators: [{ evaluatorKind: 'exact-match' }],
  });
  const under = (flags, body) => {
    const traceparent = `00-${'c'.repeat(32)}-${'d'.repeat(16)}-${flags}`;
    return context.with(propagation.extract(context.active(), { traceparent }, defaultTextMapGetter), body);
  };

  await under('00', () => evaluate(declaration(samples), { runId: 'unsampled' }));
  await under('01', () => executeEvaluation(declaration(samples), { runId: 'small' }));
  const spans = await spansOf('small', 5);
  expectJoined(spans);
  expect(named(spans, 'run release')).toMatchObject([{ parentSpanId: 'd'.repeat(16) }]);
  expect(JSON.stringify(spans)).not.toContain('unfinished');
  await spansOf('unsampled', 0);

  const many = Array.from({ length: 1500 }, (_, n) => ({ sampleId: `s${n}`, input: n, expected: n }));
  await evaluate(declaration(many), { runId: 'large' });
  const large = await spansOf('large', 3001);
  const { spanId } = large.find(({ name }) => name.startsWith('run'));
  expect(new Set(large.map(({ traceId }) => traceId)).size).toBe(1501);
  expect(named(large, 'trial new').every(({ links }) => links[0].spanId === spanId)).toBe(true);
});
