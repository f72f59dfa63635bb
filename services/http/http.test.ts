import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import fc from 'fast-check';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { callWith, prompt, standIn } from '../../test/support/stand-in.js';
import { createHttpExecutor } from './executor.js';

afterEach(() => vi.unstubAllEnvs());

async function start(
  { endpoint = '', ...options },
  answer = ({ body }) => ({ headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }),
) {
  const server = await standIn(answer);
  const executor = createHttpExecutor({ endpoint: server.url + endpoint, ...options });
  return { ...server, executor, execute: (fields) => executor.execute(callWith(fields)) };
}

it('posts the input and returns the response, over a connection that it keeps', async () => {
  const { execute, requests } = await start({ allowNull: true });
  for (const input of ['a', { b: [1] }, null, false, 0, ''])
    expect(await execute({ input })).toEqual({ output: input });
  expect(new Set(requests.map(({ port }) => port)).size).toBeLessThan(3);
});

it('fails a call whose runtimeContext the request would leave out', async () => {
  const call = { runtimeContext: { values: 1 } };
  expect((await (await start({})).execute(call)).failure.code).toBe('runtime-context-unsupported');
  expect(await (await start({ body: '{{runtimeContext.values}} {{input}}' })).execute(call)).toEqual({
    output: '1 question',
  });
});

it('goes through the proxy that the environment names, except to loopback', async () => {
  const { url, execute } = await start({});
  const tunnels = [];
  const proxy = createServer().on('connect', (request, socket) => {
    tunnels.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(new URL(url).port, '127.0.0.1'), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  vi.stubEnv('http_proxy', `http://127.0.0.1:${proxy.address().port}`);
  vi.stubEnv('no_proxy', '');
  // The same server, spelt so that it does not count as loopback.
  const host = `[::ffff:7f00:1]:${new URL(url).port}`;
  const remote = createHttpExecutor({ endpoint: `http://${host}/ask` });
  expect(await remote.execute(callWith({ input: 'far' }))).toEqual({ output: 'far' });
  expect(await execute({ input: 'near' })).toEqual({ output: 'near' });
  expect(tunnels).toEqual([host]);
  const { failure } = await remote.execute(callWith({ input: 'x'.repeat(5 * 2 ** 20) }));
  expect(failure.code).toBe('response-too-large');
});

it('fills the template, and reads output, usage and trace by pointer', async () => {
  vi.stubEnv('APP_TOKEN', 'secret');
  const { execute, requests } = await start(
    {
      endpoint: '/问/{{config.model}}?n={{input.n}}',
      headers: { Authorization: 'Bearer {{env.APP_TOKEN}}' },
      body: { n: '{{ input.n }}', turns: ['{{artifact}}', 'n is {{input.n}} in {{input}}'], fixed: true },
      output: '/answers/0',
      trace: '/steps',
      usage: { inputTokens: '/in', outputTokens: '/out' },
    },
    () => ({ body: { answers: ['two'], steps: [], in: 5 } }),
  );
  const reply = await execute({ input: { n: 2 }, config: { model: 'big' }, artifact: prompt('Be brief.') });
  expect(reply).toEqual({ output: 'two', trace: [], usage: { inputTokens: 5 } });
  expect(requests[0]).toMatchObject({
    url: '/%E9%97%AE/big?n=2',
    headers: { authorization: 'Bearer secret', 'content-type': 'application/json' },
    body: { n: 2, turns: ['Be brief.', 'n is 2 in {"n":2}'], fixed: true },
  });
});

it('keeps any text as text in the body, path and query', async () => {
  const { execute, requests } = await start({
    endpoint: '/a/{{input}}/b?q={{input}}&z=1',
    body: { q: '<{{input}}>' },
  });
  const syntax = fc.constantFrom(
    '"',
    '\\',
    '/',
    '..',
    '?',
    '&',
    '#',
    '%2e',
    '\r\n',
    '{{env.HOME}}',
    '$&',
    '字',
    '😀',
  );
  const texts = fc.string({ unit: syntax, minLength: 1 }).filter((text) => text !== '..');
  await fc.assert(
    fc.asyncProperty(texts, async (input) => {
      expect(await execute({ input })).toEqual({ output: { q: `<${input}>` } });
      const url = new URL(requests.at(-1).url, 'http://localhost');
      expect(url.pathname.split('/').map(decodeURIComponent)).toEqual(['', 'a', input, 'b']);
      expect(Object.fromEntries(url.searchParams)).toEqual({ q: input, z: '1' });
    }),
    { seed: 1, numRuns: 60 },
  );
});

it.each([
  ['template-value-invalid', { headers: { 'x-q': '{{input}}' } }, 'a\r\nx-other: b'],
  ['template-value-invalid', { endpoint: '/a/{{input}}/b' }, '..'],
  ['template-value-missing', { body: '{{input.question}}' }, { other: 1 }],
  ['template-value-missing', { body: '{{input.constructor}}' }, {}],
])('sends nothing on %s (%#)', async (code, options, input) => {
  const { execute, requests } = await start(options);
  expect([(await execute({ input })).failure.code, requests]).toEqual([code, []]);
});

it.each([
  ['http-302', { status: 302, headers: { location: '/moved' } }],
  ['http-500', { status: 500 }],
  ['transport-error', { status: 503 }],
  ['unavailable', { status: 503, headers: { 'retry-after': '1' } }],
  ['rate-limited', { status: 429 }],
  ['response-invalid', { body: 'secret is not JSON' }],
  ['response-invalid', { body: '{"answer": 12345678901234567891}' }],
  ['response-invalid', { body: Buffer.from('{"answer": "Zürich"}', 'latin1') }],
  ['http-500', { status: 500, body: Buffer.from('Störung', 'latin1') }],
  ['http-202', { status: 202, body: { answer: 'queued' } }],
  ['response-failed', { body: { answer: '', error: 'secret' } }],
  ['response-failed', { body: { answer: ' ', success: false } }],
  ['output-truncated', { body: { answer: 'secret', stop_reason: 'max_tokens' } }],
  ['output-missing', { body: { detail: 'secret' } }],
  ['output-missing', { body: { answer: null, detail: 'secret' } }],
])('fails with %s, after one request, and masks its variables (%#)', async (code, answer) => {
  vi.stubEnv('APP_TOKEN', 'secret');
  const options = { endpoint: '?key={{env.APP_TOKEN}}', output: '/answer' };
  const { execute, requests } = await start(options, ({ url }) => ({ body: url, ...answer }));
  const { failure } = await execute();
  expect([failure.code, requests.length]).toEqual([code, 1]);
  expect(failure.message).not.toContain('secret');
});

const chat = (finish_reason, message = { content: 'a' }) => ({ choices: [{ message, finish_reason }] });
const CONTENT = '/choices/0/message/content';

it.each([
  ['output-truncated', CONTENT, chat('length')],
  ['output-truncated', undefined, chat('length')],
  ['output-truncated', '/text', { text: 'a', details: { finish_reason: 'length' } }],
  ['output-truncated', '/text', { text: 'a', stop_type: 'limit' }],
  ['output-truncated', '/text', { text: 'a', stopped_limit: true }],
  ['output-truncated', '/text', { text: 'a', meta_info: { finish_reason: { type: 'length' } } }],
  ['output-truncated', '/out/text', { out: { text: 'a', response_metadata: { stop_reason: 'max_tokens' } } }],
  ['output-truncated', '/text', { text: 'a', finish_reason: 'stop', raw: chat('length') }],
  ['response-incomplete', '/text', { text: 'a', meta_info: { finish_reason: { type: 'abort' } } }],
  [
    'a',
    '/parts/0/text',
    {
      parts: [
        { type: 'text', text: 'a' },
        { type: 'reasoning', text: 'b' },
      ],
    },
  ],
  ['response-incomplete', '/text', { text: 'a', choices: [{ finish_reason: 'error' }] }],
  ['ab', '/parts/0/text', { parts: [{ text: 'hm', thought: true }, { text: 'a' }, { text: 'b' }] }],
  ['a', '/text', { text: 'a', router: chat('tool_calls'), guardrail: { stop_reason: 'passed' } }],
  [
    'a',
    '/text',
    { text: 'a', metadata: { guardrails: { stopReason: 'none' } }, trip: { stop_reason: 'fuel' } },
  ],
  ['a', '/text', { text: 'a', finish_reason: 'stop', router: { finish_reason: 'length' } }],
  ['Lima', '/text', { text: 'Lima', classifier: chat('length', { content: 'geo' }) }],
  ['output-truncated', '/text', { text: 'a', router: { finish_reason: 'length' } }],
  ['output-truncated', '/text', { text: 'a', finish_reason: 'stop', router: chat('length') }],
  ['output-truncated', '/text', { text: 'a', finish_reason: 'length', guardrail: { finish_reason: 'stop' } }],
  [
    'response-incomplete',
    '/text',
    { text: 'a', finish_reason: 'stop', writer: { stop_reason: 'model_length' } },
  ],
  ['response-incomplete', '/text', { text: 'a', llm: { stop_reason: 'pause_turn' } }],
  ['a', '/text', { text: 'a', stop_type: 'word', stopped_limit: false }],
  ['a', '/text', { text: 'a', finish_reason: 'stop', stop_reason: '###' }],
  ['a', '/text', { text: 'a', steps: [chat('tool_calls')], trips: [{ stop_reason: 'traffic' }] }],
  ['a', CONTENT, { choices: [...chat('stop').choices, ...chat('length').choices] }],
  [{ finish_reason: 'length' }, '/out', { out: { finish_reason: 'length' } }],
  ['length', '/finish_reason', { finish_reason: 'length' }],
  ['content-filtered', CONTENT, chat('content_filter', { content: '' })],
  ['tool-call-unanswered', CONTENT, chat('tool_calls')],
  ['response-failed', '/data/text', { data: { text: 'Sorry', error: { message: 'down' } } }],
  ['response-failed', undefined, { text: '', error: 'down' }],
  ['a', CONTENT, { ...chat('stop'), error: { code: 0, message: '' } }],
  ['f', '/choices/0/message/tool_calls/0', chat('tool_calls', { tool_calls: ['f'] })],
  ['typo', '/error', { error: 'typo' }],
  [{ error: 'typo' }, '', { error: 'typo' }],
  ['a', '/text', { text: 'a', errors: ['typo'] }],
])('gives %j for the output %s of a response that says how it ended (%#)', async (result, output, input) => {
  const reply = await (await start({ output })).execute({ input });
  expect(reply.failure?.code ?? reply.output).toEqual(result);
});

it('scores or removes a reasoning block as its options say, and never guesses', async () => {
  const text = '<think>Hm</think><reasoning>So</reasoning> Lima';
  const replyOf = async (options) =>
    (await start({ output: '/text', ...options })).execute({ input: { text, steps: [] } });
  const remove = { reasoning: 'remove' };
  expect((await replyOf({})).failure.message).toMatch(/<think>.*reasoning: keep.*reasoning: remove/);
  expect(await replyOf(remove)).toEqual({ output: 'Lima', trace: { reasoning: 'Hm\n\nSo' } });
  expect(await replyOf({ ...remove, trace: '/steps' })).toEqual({ output: 'Lima', trace: [] });
  expect(await replyOf({ reasoning: 'keep' })).toEqual({ output: text });
});

it.each([
  ['/text', { text: '<|channel>thought\nHm\n<channel|>Lima' }, 'remove'],
  ['/text', { text: 'Hm\n<channel|>Lima' }, 'remove'],
  ['/parts/0/text', { parts: [{ text: 'Hm', thought: true }, { text: 'Lima' }] }, undefined],
])("sets Gemma's and Gemini's thoughts apart (%#)", async (output, input, reasoning) => {
  const { execute } = await start({ output, reasoning });
  expect(await execute({ input })).toEqual({ output: 'Lima', trace: { reasoning: 'Hm' } });
});

it('minds a huge integer only where it would be kept', async () => {
  const answer = () => ({ body: '{"id": 12345678901234567891, "answer": "Lima"}' });
  expect(await (await start({ output: '/answer' }, answer)).execute()).toEqual({ output: 'Lima' });
  const traced = await start({ output: '/answer', trace: '' }, answer);
  expect((await traced.execute()).failure.code).toBe('response-invalid');
});

it('takes plain text as text when told to, and never as a number', async () => {
  const answer = () => ({ headers: { 'content-type': 'text/plain' }, body: '4' });
  expect(await (await start({ responseFormat: 'text' }, answer)).execute()).toEqual({ output: '4' });
  expect((await (await start({}, answer)).execute()).failure.message).toContain('responseFormat: text');
});

it('does not take a whole text for the output that a pointer names', async () => {
  const { execute } = await start({ responseFormat: 'text', output: '/answer' });
  expect((await execute({ input: { answer: 'Lima' } })).failure.code).toBe('response-invalid');
});

it('declares token counts only where it has a pointer to one, and never a cost', async () => {
  const declared = async (usage) => (await start({ usage })).executor.capabilities;
  expect(await declared({})).toMatchObject({ usage: 'unsupported', providerCost: 'unsupported' });
  expect(await declared({ totalTokens: '/n' })).toMatchObject({ usage: 'optional' });
});

it('declares only the artifact and config that reach the endpoint', async () => {
  const { executor } = await start({ body: ['{{input}}', '{{config.model}}'] });
  expect(executor.capabilities.artifactKinds).toEqual(['baseline']);
  expect(executor.schemas.config).toMatchObject({ required: ['model'], additionalProperties: false });
  const whole = (await start({ body: ['{{input}}', '{{config}}', '{{artifact}}'] })).executor;
  expect([whole.capabilities.artifactKinds, whole.schemas.config.additionalProperties]).toEqual([
    undefined,
    true,
  ]);
});

it.each([
  [{ endpoint: 'http://{{input}}/a' }, /endpoint: has a placeholder in its host/],
  [{ endpoint: 'http://localhost{{input}}' }, /endpoint: has a placeholder in its host/],
  [{ body: { q: '{{inptu}}' } }, /body.q: .* did you mean "input"/],
  [{ body: { q: 'fixed' } }, /never holds the input/],
  [{ body: { '{{input}}': 1 } }, /placeholder as a key/],
  [{ method: 'GET', body: '{{input}}' }, /GET has no body/],
  [{ headers: { a: '{{env.UNSET_TOKEN}}' } }, /headers.a: .*UNSET_TOKEN/],
  [{ headers: { 'a b': 'c' } }, /not the name of a header/],
])('refuses %j at the start', (options, message) => {
  expect(() => createHttpExecutor({ endpoint: 'http://localhost', ...options })).toThrow(message);
});
