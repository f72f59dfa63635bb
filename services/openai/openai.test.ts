import { afterEach, describe, expect, it, vi } from 'vitest';
import { identityDigest } from '../../schemas/service.js';
import { callWith, prompt, standIn } from '../../test/support/stand-in.js';
import { resolveBaseUrl } from './base-url.js';
import { createOpenAiExecutor } from './executor.js';
import { createOpenAiJudge } from './judge.js';

afterEach(() => vi.unstubAllEnvs());

const usage = { inputTokens: 7, outputTokens: 3, totalTokens: 10 };
const said = (text) => ({ type: 'output_text', text });
const responses = (content, rest = {}) => ({
  status: 'completed',
  output: [
    { type: 'reasoning', summary: [] },
    { type: 'message', content },
  ],
  usage: { input_tokens: 7, output_tokens: 3, total_tokens: 10 },
  ...rest,
});
const chat = (message, finish_reason = 'stop') => ({
  choices: [{ message, finish_reason }],
  usage: { prompt_tokens: 7, completion_tokens: 3, total_tokens: 10 },
});
const fine = { responses: responses([said('ok')]), chat: chat({ content: 'ok' }) };

async function ask(answer, { config, ...call } = {}, options = {}) {
  const server = await standIn(typeof answer === 'function' ? answer : () => answer);
  const executor = createOpenAiExecutor({ baseUrl: server.url, ...options });
  const reply = await executor.execute(callWith({ ...call, config: { model: 'm', ...config } }));
  return { reply, requests: server.requests, sent: server.requests[0] };
}

describe('requests', () => {
  const schema = { type: 'object' };
  const config = {
    temperature: 0,
    maxOutputTokens: 9,
    effort: 'low',
    outputFormat: { kind: 'json-schema', schema },
  };
  const turns = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'question' },
  ];

  it('go to /v1/responses, unstored', async () => {
    const body = responses([said('{"a":'), said('1}')]);
    const { reply, sent } = await ask({ body }, { config, artifact: prompt('Be brief.') });
    expect(reply).toEqual({ output: { a: 1 }, usage });
    expect(sent.url).toBe('/v1/responses');
    expect(sent.body).toEqual({
      model: 'm',
      input: turns,
      store: false,
      temperature: 0,
      max_output_tokens: 9,
      reasoning: { effort: 'low' },
      chat_template_kwargs: { reasoning_effort: 'low' },
      text: { format: { type: 'json_schema', name: 'output', schema, strict: true } },
      response_format: { type: 'json_schema', json_schema: { name: 'output', schema, strict: true } },
    });
  });

  it('go to /v1/chat/completions when asked, with the extra fields', async () => {
    const options = { api: 'chat', extraBody: { top_p: 0.5, model: 'other' } };
    const { sent } = await ask({ body: fine.chat }, { config, artifact: prompt('Be brief.') }, options);
    expect(sent.url).toBe('/v1/chat/completions');
    expect(sent.body).toEqual({
      model: 'm',
      messages: turns,
      temperature: 0,
      top_p: 0.5,
      max_completion_tokens: 9,
      max_tokens: 9,
      reasoning_effort: 'low',
      chat_template_kwargs: { reasoning_effort: 'low' },
      response_format: { type: 'json_schema', json_schema: { name: 'output', schema, strict: true } },
    });
  });

  it.each([
    ['responses', 'json-object', { format: { type: 'json_object' } }],
    ['chat', 'json-object', { type: 'json_object' }],
    ['responses', 'prompt-json', undefined],
    ['chat', 'prompt-json', undefined],
  ])('%s with %s keeps an answer that is not JSON, to be scored', async (api, kind, format) => {
    const { reply, sent } = await ask({ body: fine[api] }, { config: { outputFormat: { kind } } }, { api });
    expect(sent.body.text ?? sent.body.response_format).toEqual(format);
    expect(reply).toEqual({ output: 'ok', usage });
  });

  const history = ['system', 'user', 'assistant', 'user'].map((role) => ({ role, content: `${role} text` }));
  const envelope = (messages) => ({
    inputKind: 'messages',
    interactionMode: 'history',
    messages: messages.map((message, at) => ({ messageId: `m${at}`, ...message })),
  });

  it.each([
    ['JSON', { input: { b: 1, a: 2 } }, [{ role: 'user', content: '{"a":2,"b":1}' }]],
    ['a history', { input: envelope(history) }, history],
    ['a bare list of messages', { input: history }, history],
    [
      'context',
      { executionContext: { k: 1 } },
      [{ role: 'user', content: 'Context:\n{"k":1}\n\n---\n\nquestion' }],
    ],
  ])('carry %s', async (_name, call, expected) => {
    expect((await ask({ body: fine.responses }, call)).sent.body.input).toMatchObject(expected);
  });

  it.each([
    ['ends with the assistant', history.slice(0, 3)],
    ['has an empty turn', [{ role: 'user', content: '' }]],
    ['has a tool call with no name', history.with(2, { ...history[2], toolCalls: [{}] })],
  ])('are not sent for a history that %s', async (_name, messages) => {
    const { reply, requests } = await ask({}, { input: envelope(messages) });
    expect([reply.failure.code, requests]).toEqual(['input-unsupported', []]);
  });

  it('of a judge go to chat completions, and its text comes back untouched', async () => {
    const content = '{"scores":[1]} It ends with:</think>{"scores":[5]}';
    const server = await standIn(() => ({ body: chat({ content }) }));
    const call = callWith({ model: 'j', effort: 'high', system: 'Be brief.', prompt: 'question' });
    const reply = await createOpenAiJudge({ baseUrl: server.url }).invoke(call);
    expect(reply).toEqual({ output: content, usage });
    expect(server.requests[0].url).toBe('/v1/chat/completions');
    expect(server.requests[0].body).toMatchObject({ model: 'j', reasoning_effort: 'high', messages: turns });
  });
});

it.each([
  chat({ content: 'ok', tool_calls: [] }, 'eos'),
  { ...chat({ content: [{ type: 'thinking' }, { type: 'text', text: 'ok' }] }, 'STOP'), error: null },
])("takes a compatible server's finished answer (%#)", async (body) => {
  expect((await ask({ body }, {}, { api: 'chat' })).reply).toEqual({ output: 'ok', usage });
});

describe.each([
  ['responses', (text) => responses([said(text)])],
  ['chat', (content) => chat({ content })],
])('reasoning on %s', (api, bodyOf) => {
  const replyTo = async (text, config = {}, options = {}) =>
    (await ask({ body: bodyOf(text) }, { config }, { api, ...options })).reply;

  it.each([
    '<think>\nNot Lyon.\n</think>\n\nParis',
    'Not Lyon.\n</think>\n\nParis',
    'Not Lyon.</think>Paris',
    'Not Lyon. </think> Paris',
    '\n<think></think><think>Not Lyon.</think> Paris',
    '[THINK]Not Lyon.[/THINK]Paris',
    '<thought>Not Lyon.</thought>Paris',
    '<Thinking>Not Lyon.</Thinking>\nParis',
    '<reasoning>Not Lyon.</reasoning>Paris',
    '<|channel|>analysis<|message|>Not Lyon.<|end|><|start|>assistant<|channel|>final<|message|>Paris<|return|>',
    'analysisNot Lyon.assistantfinalParis',
  ])('is kept apart from the answer in %j', async (text) => {
    expect(await replyTo(text)).toEqual({ output: 'Paris', trace: { reasoning: 'Not Lyon.' }, usage });
  });

  it.each([
    'Close it with `</think>`.',
    'The tag </think> ends it.',
    'It writes <think>, its thoughts, and\n</think>',
    '{"tag": "a.</think>B"}',
    ' Paris\n',
  ])('is not seen in %j', async (text) => expect(await replyTo(text)).toEqual({ output: text, usage }));

  it('stays in the answer where its tags are to be kept, which is another service', async () => {
    const text = '<reasoning>Not Lyon.</reasoning>Paris';
    const options = { baseUrl: 'http://localhost', api, keepTags: ['reasoning'] };
    const { reply } = await ask({ body: bodyOf(text) }, {}, { api, keepTags: options.keepTags });
    expect(reply).toEqual({ output: text, usage });
    expect(identityDigest(createOpenAiExecutor(options))).not.toBe(
      identityDigest(createOpenAiExecutor({ ...options, keepTags: undefined })),
    );
  });

  it('may stand before a fenced value, which only prompt-json reads', async () => {
    const fenced = 'Here:\n```json\n{"a":1}\n```';
    const outputAs = async (kind) =>
      (await replyTo(`<think>Hm</think>${fenced}`, { outputFormat: { kind } })).output;
    expect(await outputAs('prompt-json')).toEqual({ a: 1 });
    expect(await outputAs('json-object')).toBe(fenced);
  });

  it('comes off before JSON is read', async () => {
    const config = { outputFormat: { kind: 'prompt-json' } };
    expect((await replyTo('{"a":0}?</think>{"a":1}', config)).output).toEqual({ a: 1 });
  });

  it.each([
    ['output-truncated', '<think>Paris, or'],
    ['output-truncated', '<|channel|>analysis<|message|>Paris, or'],
    ['output-missing', '<think>Paris, or</think>\n'],
  ])('alone is %s', async (code, text) => {
    expect(await replyTo(text)).toMatchObject({
      failure: { code },
      trace: { reasoning: 'Paris, or' },
      usage,
    });
  });

  it('or an answer that used up its cap is truncated, whatever the server calls it', async () => {
    const truncated = { output: 'It is', usage, failure: { code: 'output-truncated' } };
    expect(await replyTo('It is', { maxOutputTokens: 3 })).toMatchObject(truncated);
    expect(await replyTo('It is', {}, { extraBody: { max_tokens: 3 } })).toMatchObject(truncated);
    expect(await replyTo('It is', { maxOutputTokens: 4 })).toEqual({ output: 'It is', usage });
  });
});

it.each([
  ['chat', chat({ content: 'ok', reasoning_content: 'Hm' })],
  [
    'chat',
    chat({
      content: [
        { type: 'thinking', thinking: [{ text: 'Hm' }] },
        { type: 'text', text: 'ok' },
      ],
    }),
  ],
  [
    'responses',
    {
      ...fine.responses,
      output: fine.responses.output.with(0, { type: 'reasoning', summary: [{ text: 'Hm' }] }),
    },
  ],
])('keeps the reasoning that a %s server has set apart (%#)', async (api, body) => {
  expect((await ask({ body }, {}, { api })).reply).toEqual({
    output: 'ok',
    trace: { reasoning: 'Hm' },
    usage,
  });
});

describe('usage', () => {
  it('stays absent when unreported', async () => {
    const { reply } = await ask({ body: { ...fine.responses, usage: null } });
    expect(reply).toEqual({ output: 'ok' });
  });

  it('keeps the buckets that are reported, zero included', async () => {
    const reported = { prompt_tokens: 7, prompt_tokens_details: { cached_tokens: 0, cache_write_tokens: 2 } };
    const { reply } = await ask({ body: { ...fine.chat, usage: reported } }, {}, { api: 'chat' });
    expect(reply.usage).toEqual({
      inputTokens: 7,
      details: { cachedInputTokens: 0, cacheWriteInputTokens: 2 },
    });
  });
});

describe('a failure inside a successful response keeps its text and usage', () => {
  const cut = (reason) => responses([said('{}')], { status: 'incomplete', incomplete_details: { reason } });
  const refusal = { type: 'refusal', refusal: 'No.' };
  it.each([
    ['responses', 'output-truncated', cut('max_output_tokens'), '{}'],
    ['responses', 'content-filtered', cut('content_filter'), '{}'],
    ['responses', 'response-incomplete', cut('other'), '{}'],
    ['responses', 'refused', responses([refusal]), 'No.'],
    ['responses', 'refused', responses([said('Well'), refusal]), 'Well'],
    ...['failed', 'cancelled', 'queued', 'in_progress'].map((status) => [
      'responses',
      `response-${status}`,
      responses([said('so far')], { status }),
      'so far',
    ]),
    ['responses', 'output-missing', responses([]), undefined],
    ['chat', 'output-truncated', chat({ content: '{}' }, 'length'), '{}'],
    ['chat', 'content-filtered', chat({ content: '{}' }, 'content_filter'), '{}'],
    ['chat', 'refused', chat({ content: null, refusal: 'No.' }), 'No.'],
    ['chat', 'tool-call-unanswered', chat({ content: 'Wait' }, 'tool_calls'), 'Wait'],
    ['chat', 'tool-call-unanswered', chat({ content: null }, 'function_call'), undefined],
    ['chat', 'response-invalid', chat({ content: 'so far' }, null), 'so far'],
    ['chat', 'output-missing', chat({ content: '\n' }), '\n'],
    ['chat', 'tool-call-unanswered', chat({ content: 'Wait', tool_calls: [{ id: 'a' }] }), 'Wait'],
    ['chat', 'response-failed', { ...chat({ content: 'so far' }), error: { message: 'down' } }, 'so far'],
    ['responses', 'response-failed', responses([said('so far')], { error: { message: 'down' } }), 'so far'],
    ['responses', 'output-truncated', { ...cut('max_output_tokens'), status: 'completed' }, '{}'],
    [
      'responses',
      'tool-call-unanswered',
      responses([], { output: [{ type: 'custom_tool_call' }] }),
      undefined,
    ],
  ])('%s: %s (%#)', async (api, code, body, output) => {
    const { reply } = await ask({ body }, { config: { outputFormat: { kind: 'prompt-json' } } }, { api });
    expect(reply).toEqual({ output, usage, failure: { code, message: expect.any(String) } });
  });
});

describe('a failed exchange is one request', () => {
  const error = (type, code) => ({ error: { type, code, message: 'no' } });
  const wait = { 'retry-after': '2' };
  it.each([
    ['rate-limited', 429, error('requests', 'rate_limit_exceeded'), wait, 2000],
    ['rate-limited', 429, error('requests', 'slow_down'), { ...wait, 'retry-after-ms': '150' }, 150],
    ['rate-limited', 429, '', { 'retry-after': 'Wed, 01 Jan 2020 00:00:00 GMT' }, 0],
    ['rate-limited', 429, '', { 'retry-after': '9'.repeat(30) }, 3_600_000],
    ['rate-limited', 429, '', { 'retry-after': '-1' }, undefined],
    ['quota-exhausted', 429, error('insufficient_quota', null), wait, undefined],
    ['quota-exhausted', 429, error('requests', 'credit_balance_exhausted')],
    ['quota-exhausted', 429, error('requests', 'project_spend_limit_exceeded')],
    ['quota-exhausted', 402, 'Insufficient Balance'],
    ['content-filtered', 400, error(null, 'content_filter')],
    ['http-400', 400, error('invalid_request_error', null)],
    ['http-401', 401, error('invalid_request_error', 'invalid_api_key')],
    ['http-307', 307, '', { location: '/elsewhere' }],
    ['timeout', 408, ''],
    ['timeout', 504, ''],
    ...[500, 502, 529].map((status) => ['provider-error', status, '<html>']),
    ['unavailable', 503, '', {}, 0],
    ['unavailable', 503, '', wait, 2000],
    ['request-too-large', 429, { error: { message: 'Request too large for m on tokens per min (TPM)' } }],
    ['rate-limited', 429, [{ error: { details: [{ retryDelay: '40s' }] } }], {}, 40_000],
    ['response-invalid', 200, '<html>'],
  ])('%s: %i (%#)', async (code, status, body, headers, retryAfterMs) => {
    const { reply, requests } = await ask({ status, body, headers });
    expect(reply).toEqual({ failure: { code, retryAfterMs, message: expect.any(String) } });
    expect(requests).toHaveLength(1);
  });

  it('stops reading at 4 MiB', async () => {
    const { reply } = await ask((_request, response) => void response.write('x'.repeat(4 * 1024 * 1024 + 1)));
    expect(reply.failure.code).toBe('response-too-large');
  });

  it('tells a dropped connection from one that was never made', async () => {
    const { reply } = await ask((_request, response) => void response.destroy());
    expect(reply.failure.code).toBe('transport-error');
    const server = await standIn(() => ({}));
    await server.close();
    const refused = await createOpenAiExecutor({ baseUrl: server.url }).execute(
      callWith({ config: { model: 'm' } }),
    );
    expect(refused.failure.code).toBe('unavailable');
  });

  it('ends when the call is cancelled', async () => {
    const cancel = new AbortController();
    await expect(ask(() => cancel.abort(new Error('stop')), { signal: cancel.signal })).rejects.toThrow(
      'stop',
    );
  });
});

describe('options', () => {
  it.each([
    ['http://localhost:1', '/v1'],
    ['http://localhost:1/v1//', '/v1'],
    ['http://localhost:1/proxy/', '/proxy/v1'],
    ['http://localhost:1/api/paas/v4', '/api/paas/v4'],
  ])('%s has the root %s', (url, root) => expect(resolveBaseUrl(url).root).toBe(root));

  it.each([
    ['http://localhost/v1?key=hidden', /query/],
    ['http://localhost/v1#hidden', /fragment/],
    ['http://me:hidden@localhost', /credentials/],
    ['localhost:8000/hidden', /http:\/\//],
    ['http://localhost/v1/chat/completions', /one API/],
  ])('%s is refused, and not repeated', (url, cause) => {
    expect(() => resolveBaseUrl(url)).toThrow(cause);
    expect(() => resolveBaseUrl(url)).not.toThrow(/hidden/);
  });

  it("send OpenAI's key to another host only when the user paired them", async () => {
    vi.stubEnv('OPENAI_API_KEY', 'sk-one\n');
    expect((await ask({})).sent.headers.authorization).toBeUndefined();
    expect((await ask({}, {}, { apiKeyEnv: 'OPENAI_API_KEY' })).sent.headers.authorization).toBe(
      'Bearer sk-one',
    );
    const server = await standIn(() => ({}));
    vi.stubEnv('OPENAI_BASE_URL', server.url);
    await createOpenAiExecutor().execute(callWith({ config: { model: 'm' } }));
    expect(server.requests[0].headers.authorization).toBe('Bearer sk-one');
  });

  it('name a key that is missing', () => {
    expect(() => createOpenAiJudge({ baseUrl: 'http://localhost', apiKeyEnv: 'UNSET_KEY' })).toThrow(
      /UNSET_KEY/,
    );
  });

  it('mask a key even where the message is cut through it', async () => {
    vi.stubEnv('MODEL_KEY', 'sk-0123456789');
    const body = `Basic dXNlcg== ${'x'.repeat(969)}sk-0123456789 and more text`;
    const { reply } = await ask({ status: 401, body }, {}, { apiKeyEnv: 'MODEL_KEY' });
    expect(reply.failure.message).toMatch(/^HTTP 401: Basic \*\*\* x+\*\*\* .*…$/);
  });

  it('mask a key that an answer, its reasoning or an error about extraBody repeats', async () => {
    vi.stubEnv('MODEL_KEY', 'sk-0123456789');
    const options = { api: 'chat', apiKeyEnv: 'MODEL_KEY', extraBody: { api_key: 'upstream/key' } };
    const content = '<think>sk-0123456789?</think>It is sk-0123456789';
    expect((await ask({ body: chat({ content }) }, {}, options)).reply).toMatchObject({
      output: 'It is ***',
      trace: { reasoning: '***?' },
      failure: { code: 'credential-echoed' },
    });
    const { reply } = await ask({ status: 400, body: '"bad upstream\\/key"' }, {}, options);
    expect(reply.failure.message).toBe('HTTP 400: "bad ***"');
  });

  it('put the endpoint, API and revision in the identity, and never the key', () => {
    const make = (options) => createOpenAiExecutor({ baseUrl: 'http://localhost', ...options });
    const variants = [
      {},
      { baseUrl: 'http://localhost:2' },
      { api: 'chat' },
      { extraBody: { a: 1 } },
      { deploymentRevision: 'r' },
    ];
    expect(new Set(variants.map((options) => identityDigest(make(options)))).size).toBe(variants.length);
    vi.stubEnv('MODEL_KEY', 'sk-one');
    expect(identityDigest(make({ apiKeyEnv: 'MODEL_KEY' }))).toBe(identityDigest(make()));
    expect(make().fingerprintBasis).toBe('opaque');
    expect(make({ deploymentRevision: 'r' }).fingerprintBasis).toBe('self-reported');
  });
});
