// How compatible servers differ from OpenAI's. test/real has the same checks against the real Ollama and llama.cpp.
import { describe, expect, it } from 'vitest';
import { prepareEvaluation } from '../../orchestrator/apps/library/core.entry.js';
import { behaviourOf } from '../../orchestrator/core/calls/keys.js';
import { callWith, standIn } from '../../test/support/stand-in.js';
import { createMask } from '../common/mask.js';
import { readReply } from '../http/reply.js';
import { resolveBaseUrl } from './base-url.js';
import { createOpenAiExecutor } from './executor.js';
import { createOpenAiJudge } from './judge.js';

const chat = (rest = {}) => ({
  body: { choices: [{ message: { content: 'ok' }, finish_reason: 'stop' }], ...rest },
});

async function start(answer) {
  const server = await standIn(answer);
  const executor = createOpenAiExecutor({ baseUrl: server.url, api: 'chat' });
  const ask = (config = {}, call = {}) =>
    executor.execute(callWith({ ...call, config: { model: 'm', ...config } }));
  return { ...server, ask };
}

it.each([
  ['max_tokens', "'max_tokens' is not supported. Use 'max_completion_tokens'.", 'max_completion_tokens'],
  ['max_completion_tokens', 'Extra inputs are not permitted: max_completion_tokens', 'max_tokens'],
])('a server that rejects %s gets the cap by its other name from then on', async (field, message, other) => {
  const { ask, requests } = await start(({ body }) =>
    field in body ? { status: 400, body: message } : chat(),
  );
  for (const _ of [1, 2]) expect((await ask({ maxOutputTokens: 9 })).output).toBe('ok');
  expect(requests.map(({ body }) => [body[field], body[other]])).toEqual([
    [9, 9],
    [undefined, 9],
    [undefined, 9],
  ]);
});

it('a server that has answered, and then takes no connection, is having an outage', async () => {
  const { ask, close } = await start(() => ({ ...chat(), headers: { connection: 'close' } }));
  await ask();
  await close();
  expect((await ask()).failure).toMatchObject({ code: 'unavailable', retryAfterMs: 0 });
});

it.each([
  ['https://api.anthropic.com/v1/messages', 'provider-error'],
  ['https://app.example/ask', 'http-500'],
])('to http, a 500 from %s is %s', (endpoint, code) => {
  const reply = readReply({ status: 500, headers: {}, text: '' }, { endpoint }, createMask([]));
  expect(reply.failure.code).toBe(code);
});

it.each([
  ['reset reason: connection failure', 'unavailable'],
  ['reset reason: connection termination', 'provider-error'],
])("a gateway's 503 with %j is %s", async (body, code) => {
  expect((await (await start(() => ({ status: 503, body }))).ask()).failure.code).toBe(code);
});

describe('Ollama', () => {
  const ollama = (prompt_tokens, completion_tokens) =>
    start(({ url, body }) => {
      if (url === '/api/ps') return { body: { models: [{ name: 'm:latest', context_length: 1000 }] } };
      if (url !== '/api/chat')
        return chat({ system_fingerprint: 'fp_ollama', usage: { prompt_tokens, completion_tokens } });
      const shown = body.messages.filter(({ content }) => !body.truncate || content.length < 1000);
      return { body: { _debug_info: { rendered_template: JSON.stringify(shown) } } };
    });
  const history = (first) => ({
    input: ['user', 'assistant', 'user'].map((role, at) => ({ role, content: at ? 'Hm' : first })),
  });

  it.each([
    [900, 100, {}, undefined],
    [1000, 1, {}, 'input-truncated'],
    [900, 101, {}, 'input-truncated'],
    [20, 1, history('Hi'), undefined],
    [20, 1, history('Hi'.repeat(999)), 'input-truncated'],
  ])('with %i tokens in and %i out, in a context of 1000 (%#)', async (input, output, call, code) => {
    expect((await (await ollama(input, output)).ask({}, call)).failure?.code).toBe(code);
  });

  it('is not scored under a setting that it ignores', async () => {
    const { failure } = await (await ollama(1, 1)).ask({ tools: [{ name: 'f' }], toolChoice: 'required' });
    expect(failure).toEqual({ code: 'setting-ignored', message: 'Ollama ignores toolChoice; remove it.' });
  });
});

describe("the verdict's schema", () => {
  const prompt = JSON.stringify({ criteria: [{ metricId: 'a' }, { metricId: 'b', scale: 'pass-fail' }] });
  async function formatsSent(answer, call = {}) {
    const server = await standIn(answer);
    const judge = createOpenAiJudge({ baseUrl: server.url });
    for (const _ of [1, 2])
      expect((await judge.invoke(callWith({ model: 'j', system: 's', prompt, ...call }))).output).toBe('ok');
    return server.requests.map(({ body }) => body.response_format?.json_schema.schema.properties);
  }

  it('is not dropped to ask again once the model has answered', async () => {
    const error = { message: 'The JSON does not match the schema.', failed_generation: '{' };
    const { url, requests } = await standIn(() => ({ status: 400, body: { error } }));
    const { failure } = await createOpenAiJudge({ baseUrl: url }).invoke(callWith({ model: 'j', prompt }));
    expect([failure.code, requests.length]).toEqual(['http-400', 1]);
  });

  it('is asked for, with the scale of each criterion', async () => {
    const [{ scores }] = await formatsSent(() => chat());
    expect(
      scores.items.anyOf.map(({ properties: { metricId, score } }) => [metricId.enum, score.enum]),
    ).toEqual([
      [['a'], [1, 2, 3, 4, 5]],
      [['b'], ['pass', 'fail']],
    ]);
    const [{ winner }] = await formatsSent(() => chat(), { promptId: 'pairwise' });
    expect(winner.enum).toEqual(['first', 'second', 'tie']);
  });

  it('is asked for once where the server rejects it', async () => {
    const sent = await formatsSent(({ body }) =>
      body.response_format ? { status: 400, body: 'No.' } : chat(),
    );
    expect(sent.map(Boolean)).toEqual([true, false, false]);
  });

  it('gives way to the config', async () => {
    const config = { outputFormat: { kind: 'prompt-json' } };
    expect(await formatsSent(() => chat(), { config })).toEqual([undefined, undefined]);
  });
});

describe("a plan for Anthropic's endpoint", () => {
  const options = { baseUrl: 'https://api.anthropic.com' };
  const plan = (config, member = {}) =>
    prepareEvaluation({
      dataset: { datasetId: 'd', samples: [{ sampleId: 's', input: 'Hi' }] },
      variants: [
        {
          variantId: 'v',
          execution: {
            executor: createOpenAiExecutor({ ...options, api: 'chat' }),
            config: { model: 'm', ...config },
          },
        },
      ],
      evaluators: [
        {
          evaluatorKind: 'rubric-judge',
          evaluatorId: 'quality',
          rubrics: [{ metricId: 'good', criterionId: 'good', prompt: 'Grade it.', rubric: '5 is right.' }],
          judges: [{ memberId: 'a', model: 'j', judge: createOpenAiJudge(options), ...member }],
        },
      ],
    });

  it.each([
    [{ effort: 'low' }, {}, /effort.*Anthropic's compatible endpoint ignores/],
    [{ seed: 1 }, {}, /seed.*ignores/],
    [{ outputFormat: { kind: 'json-object' } }, {}, /outputFormat.*prompt-json/],
    [{ temperature: 1.5 }, {}, /temperature.*1/],
    [{ tools: [{ name: 'f', strict: true }] }, {}, /strict/],
    [{}, { effort: 'low' }, /effort.*would be ignored by judge:openai@1/],
  ])('is refused with %j, and %j for the judge', (config, member, message) =>
    expect(plan(config, member)).rejects.toThrow(message),
  );

  it('reuses the calls that were recorded before it had limits', () => {
    const services = [createOpenAiExecutor({ ...options, api: 'chat' }), createOpenAiJudge(options)];
    // Stored runs of format 2 have keys that were made from these.
    expect(services.map((service) => behaviourOf(service).slice(7, 15))).toEqual(['4173ba65', '3651f0b1']);
  });

  it('may hold the rest', async () => {
    const config = { temperature: 1, outputFormat: { kind: 'prompt-json' }, tools: [{ name: 'f' }] };
    await expect(plan(config)).resolves.toBeDefined();
  });
});

describe('Azure', () => {
  const origin = 'https://mine.openai.azure.com';

  it.each(['', '/', '/openai', '/openai/v1/'])('is reached from the path %j', (path) =>
    expect(resolveBaseUrl(origin + path)).toEqual({ origin, root: '/openai/v1' }),
  );

  it.each(['/openai/deployments/gpt', '/openai/deployments/gpt/chat/completions?api-version=2024-10-21'])(
    'with the path %s is refused, with the form that works',
    (path) => expect(() => resolveBaseUrl(origin + path)).toThrow('openai.azure.com/openai/v1'),
  );
});
