import { describe, expect, it, vi } from 'vitest';
import { evaluate } from '../../orchestrator/apps/library/core.entry.js';
import { executionKey } from '../../orchestrator/core/calls/keys.js';
import { checkConfig } from '../../orchestrator/core/plan/references.js';
import { systemRuntime } from '../../orchestrator/platform/runtime/runtime.js';
import { evalmesh } from '../../test/support/cli.js';
import { project } from '../../test/support/manual.js';
import { callWith, standIn } from '../../test/support/stand-in.js';
import { createOpenAiExecutor } from './executor.js';
import { createOpenAiJudge } from './judge.js';

const BASE64 =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const PNG = `data:image/png;base64,${BASE64}`;
const weather = { name: 'weather', parameters: { type: 'object' } };
const OSLO = { name: 'weather', arguments: '{"city":"Oslo"}' };

const chat = (message, finish_reason = 'stop') => ({ choices: [{ message, finish_reason }] });
const APIS = {
  chat: {
    saying: (content) => chat({ content }),
    calling: (call) => chat({ content: null, tool_calls: [{ id: 'c', function: call }] }, 'tool_calls'),
    text: (text) => ({ type: 'text', text }),
    image: (url, detail) => ({ type: 'image_url', image_url: { url, detail } }),
    tools: {
      tools: [{ type: 'function', function: weather }],
      tool_choice: { type: 'function', function: { name: 'weather' } },
    },
    exchange: [
      { role: 'assistant', content: null, tool_calls: [{ id: 'c', type: 'function', function: OSLO }] },
      { role: 'tool', content: 'rain', tool_call_id: 'c' },
    ],
  },
  responses: {
    saying: (text) => ({
      status: 'completed',
      output: [{ type: 'message', content: [{ type: 'output_text', text }] }],
    }),
    calling: (call) => ({ status: 'completed', output: [{ type: 'function_call', ...call }] }),
    text: (text) => ({ type: 'input_text', text }),
    image: (image_url, detail = 'auto') => ({ type: 'input_image', image_url, detail }),
    tools: {
      tools: [{ type: 'function', strict: false, ...weather }],
      tool_choice: { type: 'function', name: 'weather' },
    },
    exchange: [
      { type: 'function_call', call_id: 'c', ...OSLO },
      { type: 'function_call_output', call_id: 'c', output: 'rain' },
    ],
  },
};

describe.each(Object.entries(APIS))('on %s', (api, { saying, calling, text, image, tools, exchange }) => {
  async function run({ input = 'Well?', expected = 'yes', body = saying('yes'), config, prompt, ...rest }) {
    const { url, requests } = await standIn(() => ({ body }));
    const executor = createOpenAiExecutor({ baseUrl: url, api });
    const { report } = await evaluate({
      dataset: { datasetId: 'd', samples: [{ sampleId: 's', input, expected }] },
      variants: [{ variantId: 'v', prompt, execution: { executor, config: { model: 'm', ...config } } }],
      evaluators: [{ evaluatorKind: 'exact-match', metricId: 'correct' }],
      ...rest,
    });
    const sent = requests.map((request) => request.body);
    return {
      sent,
      turns: sent[0].messages ?? sent[0].input,
      score: report.variants[0].metrics.correct.mean,
      failures: report.failures.map(({ code }) => code),
    };
  }

  const address = 'https://example.test/cat.png';
  it.each([
    [{ input: { q: 'What?', photo: PNG } }, [text('{"photo":"[image 1]","q":"What?"}'), image(PNG)]],
    [{ input: { photo: PNG }, prompt: 'Name {{input.photo}}.' }, [text('Name [image 1].'), image(PNG)]],
    [{ input: [APIS.chat.image(PNG, 'low'), APIS.chat.text('What?')] }, [image(PNG, 'low'), text('What?')]],
    [
      { input: [{ role: 'user', content: [APIS.responses.image(address, 'high')] }] },
      [image(address, 'high')],
    ],
  ])('an image goes as an image (%#)', async (sample, content) => {
    expect((await run(sample)).turns).toEqual([{ role: 'user', content }]);
  });

  const question = { role: 'user', content: 'Oslo?' };
  it.each([
    [APIS.chat.exchange],
    [
      [
        {
          role: 'assistant',
          content: '',
          toolCalls: [{ toolCallId: 'c', name: 'weather', arguments: { city: 'Oslo' } }],
        },
        { role: 'tool', content: 'rain', toolCallId: 'c' },
      ],
    ],
  ])('a history may hold tool calls (%#)', async (written) => {
    expect((await run({ input: [question, ...written] })).turns).toEqual([question, ...exchange]);
  });

  it.each([
    [[question, APIS.chat.exchange[0], question]],
    [[question, APIS.chat.exchange[0], { role: 'tool', content: 'rain', tool_call_id: 'other' }]],
    [[APIS.chat.image('cat.png')]],
  ])('a history that cannot be sent is refused (%#)', async (input) => {
    await expect(run({ input })).rejects.toThrow(/input: is a history that .* cannot send/);
  });

  it('a request with tools is not sent as text', async () => {
    for (const input of [{ messages: [question], tools: [weather] }, [question, ...APIS.responses.exchange]])
      await expect(run({ input })).rejects.toThrow(/put the tools in the variant's config/);
  });

  it('a tool call is the answer, if the variant has tools', async () => {
    const config = { tools: [weather], toolChoice: { name: 'weather' } };
    const expected = [{ name: 'weather', arguments: { city: 'Oslo' } }];
    expect(await run({ config, expected, body: calling(OSLO) })).toMatchObject({ sent: [tools], score: 1 });
    const nested = { ...config, ...APIS.chat.tools, tool_choice: undefined };
    for (const body of [calling({ ...OSLO, arguments: '{"city":' }), saying('It rains.')])
      expect(await run({ config: nested, expected, body })).toMatchObject({
        sent: [tools],
        score: 0,
        failures: [],
      });
    expect((await run({ expected, body: calling(OSLO) })).failures).toEqual(['tool-call-unanswered']);
  });

  it('a tool call that reached the cap is no answer', async () => {
    const body = { ...calling(OSLO), usage: { output_tokens: 9, completion_tokens: 9 } };
    const { failures } = await run({ config: { tools: [weather], maxOutputTokens: 9 }, body });
    expect(failures).toEqual(['output-truncated']);
  });

  it('each trial has a seed of its own, and none unless one is set', async () => {
    const seedsOf = async (config) =>
      (await run({ config, experiment: { trials: 2 } })).sent.map(({ seed }) => seed);
    expect((await seedsOf({ seed: 7 })).sort()).toEqual([7, 8]);
    expect(await seedsOf({})).toEqual([undefined, undefined]);
  });
});

it("a seed is refused for OpenAI's own /v1/responses", async () => {
  vi.stubEnv('OPENAI_API_KEY', 'none').stubEnv('OPENAI_BASE_URL', undefined);
  const descriptor = createOpenAiExecutor();
  vi.unstubAllEnvs();
  await expect(checkConfig({ descriptor }, { model: 'm', seed: 1 }, [], systemRuntime)).rejects.toThrow(
    /api: chat/,
  );
});

it('mediaAsText still sends a data URL as text', async () => {
  const { url, requests } = await standIn(() => ({ body: APIS.responses.saying('yes') }));
  await createOpenAiExecutor({ baseUrl: url, mediaAsText: true }).execute(
    callWith({ input: PNG, config: { model: 'm' } }),
  );
  expect(requests[0].body.input).toEqual([{ role: 'user', content: PNG }]);
});

it.each([
  [false, 'VhRCqNhgVCzgKQflEGVswT'],
  [true, 'aSY2mykTyudlPt8s-uB7u9'],
])('a call keeps the key that it had before images and tools (mediaAsText: %s)', (mediaAsText, key) => {
  const descriptor = createOpenAiExecutor({ baseUrl: 'http://localhost:1', mediaAsText });
  const plan = { variants: [{ variantId: 'v', executor: {}, runtime: { descriptor, configDigest: 'c' } }] };
  const subject = { variant: 0, ids: { trialIndex: 0 }, sample: {}, name: { task: 't', name: 'n' } };
  expect(executionKey(plan, subject, 's')).toBe(key);
});

it('the command line runs images and tools through the service', async () => {
  const { url, requests } = await standIn(() => ({ body: APIS.responses.calling(OSLO) }));
  const executor = { registryId: 'executor:openai', config: { model: 'm', tools: [weather] } };
  const cwd = project({
    's.yaml': { services: [{ service: 'openai', baseUrl: url }] },
    'rows.jsonl': JSON.stringify({
      input: PNG,
      expected: [{ name: 'weather', arguments: { city: 'Oslo' } }],
    }),
    'c.yaml': {
      contractId: 'c',
      dataset: 'rows.jsonl',
      variants: [{ variantId: 'v', executor }],
      evaluators: [{ evaluatorKind: 'exact-match' }],
    },
  });
  const { stdout, stderr } = await evalmesh(cwd, 'run', 'c.yaml', '--services', 's.yaml');
  expect(stdout, stderr).toContain('100.0%');
  expect(requests[0].body.input[0].content[1]).toEqual(APIS.responses.image(PNG));
});

it('a judge is sent no base64', async () => {
  const verdict = JSON.stringify({ scores: [{ metricId: 'good', score: 4, reason: 'Fine.' }] });
  const { url, requests } = await standIn(() => ({ body: chat({ content: verdict }) }));
  const large = PNG.replace('==', 'A'.repeat(5_000_000));
  const input = { q: 'What?', photo: large, bare: BASE64, wrapped: `${PNG.slice(0, 90)}\n${'B'.repeat(76)}` };
  await evaluate({
    dataset: { datasetId: 'd', samples: [{ sampleId: 's', input, recorded: { reply: `A cat: ${PNG}` } }] },
    variants: [{ variantId: 'v', recorded: { output: 'reply' } }],
    evaluators: [
      {
        evaluatorKind: 'rubric-judge',
        inputPointer: '',
        rubrics: [{ metricId: 'good', rubric: '5 is right.' }],
        judges: [{ model: 'j', judge: createOpenAiJudge({ baseUrl: url }) }],
      },
    ],
  });
  const { content } = requests[0].body.messages.at(-1);
  expect(content.match(/\[an image or a file, not shown\]/g)).toHaveLength(4);
  expect(content).toContain('What?');
  expect(content).not.toMatch(/\w{40}/);
});
