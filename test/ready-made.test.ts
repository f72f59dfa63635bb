// Whole runs on the ready-made services, against stand-in models.
import { describe, expect, it } from 'vitest';
import { evaluate } from '../orchestrator/apps/library/core.entry.js';
import { ResultService } from '../proto/gen/evalmesh/v1/result_service_pb.js';
import { createHttpExecutor } from '../services/http/executor.js';
import { createOpenAiExecutor } from '../services/openai/executor.js';
import { createOpenAiJudge } from '../services/openai/judge.js';
import { localApi, served } from './support/runs.js';
import { prompt, standIn } from './support/stand-in.js';

const saying = (content) =>
  standIn(() => ({ body: { choices: [{ message: { content }, finish_reason: 'stop' }] } }));

const openai = (url, options) => createOpenAiExecutor({ baseUrl: url, api: 'chat', ...options });

/** What refuses a run of one sample, or `undefined` if the model was asked. */
async function refusalOf({ input = 'Well?', artifact, config, options, create = openai, ...execution }) {
  const { url, requests } = await saying('yes');
  const executor = create(url, options);
  const refusal = await evaluate({
    dataset: { datasetId: 'd', samples: [{ sampleId: 's', input, expected: 'yes' }] },
    variants: [
      { variantId: 'v', artifact, execution: { executor, config: { model: 'm', ...config }, ...execution } },
    ],
    evaluators: [{ evaluatorKind: 'exact-match' }],
  }).then(
    () => undefined,
    ({ message }) => message,
  );
  expect(requests).toHaveLength(refusal ? 0 : 1);
  return refusal;
}

describe('a plan', () => {
  it.each(['{{question}}', '{{ doc.text | trim }}', '{question}', '{问题}'])(
    'may not hold %s',
    async (name) => {
      const artifact = prompt(`Answer \`\`\`${name}\`\`\``);
      expect(await refusalOf({ artifact })).toContain(`artifact.content: holds ${name}, which`);
      expect(await refusalOf({ artifact: { ...artifact, metadata: { literal: true } } })).toBeUndefined();
    },
  );

  it.each([
    prompt('Reply as {"a": {"b": 1}} or {{"a": 1}} or {}.'),
    prompt('Put \\frac{a}{b} or x^{n} in \\boxed{answer}, and call /users/{id}.'),
    { ...prompt('Write `{{name}}`, as in\n```py\nf"{name}"\n```'), kind: 'skill' },
  ])('may hold the braces of $content', async (artifact) => {
    expect(await refusalOf({ artifact })).toBeUndefined();
  });

  const png = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk';
  it.each([
    [`What is this? data:image/svg+xml;base64,${png}`],
    [`data:image/png;base64,${png}\n${png}`],
    [{ question: 'What is this?', image: png }],
    [{ photo: { type: 'image_url', image_url: { url: 'cat.png' } } }],
    [
      [
        { role: 'system', content: `data:image/png;base64,${png}` },
        { role: 'user', content: 'Well?' },
      ],
    ],
  ])('may not send an image as text, unless told to (%#)', async (input) => {
    expect(await refusalOf({ input })).toMatch(/samples\[0\]\.input: holds an image/);
    expect(await refusalOf({ input, options: { mediaAsText: true } })).toBeUndefined();
  });

  it('may not hold a history that cannot be sent', async () => {
    const input = ['user', 'assistant'].map((role) => ({ role, content: 'Hello' }));
    expect(await refusalOf({ input })).toMatch(/input: is a history that .* cannot send/);
  });

  const object = (properties, rest = {}) => ({
    type: 'object',
    properties,
    required: Object.keys(properties),
    additionalProperties: false,
    ...rest,
  });
  const formatOf = (schema, strict) => ({
    config: { outputFormat: { kind: 'json-schema', schema, strict } },
  });
  const text = { type: 'string' };

  it.each([
    ['schema: must have type "object"', { type: 'array', items: text }],
    ['schema: leaves "a" out of required', object({ a: text }, { required: [] })],
    ['schema: requires "b"', object({ a: text }, { required: ['a', 'b'] })],
    ['a.items: needs additionalProperties', object({ a: { type: 'array', items: { type: 'object' } } })],
    ['a: has "oneOf"; use anyOf', object({ a: { oneOf: [text] } })],
    ['a.anyOf[1]: has no type', object({ a: { anyOf: [text, {}] } })],
    ['a: is an array with no items', object({ a: { type: 'array' } })],
    ['a: refers to #/$defs/b', object({ a: { $ref: '#/$defs/b' } })],
  ])('may not hold a strict schema where %s', async (message, schema) => {
    expect(await refusalOf(formatOf(schema))).toContain(message);
    expect(await refusalOf(formatOf(schema, false))).toBeUndefined();
  });

  it('may hold a strict schema that is recursive, nullable, or has keywords for names', async () => {
    const properties = {
      not: { type: ['string', 'null'] },
      next: { anyOf: [{ $ref: '#' }, { $ref: '#/$defs/a' }] },
    };
    expect(await refusalOf(formatOf(object(properties, { $defs: { a: text } })))).toBeUndefined();
  });

  it("may not hold what an endpoint's request lacks or leaves out", async () => {
    const body = ['{{input.doc.text}}', '{{config.model}}', '{{artifact}}'];
    const http = {
      create: (endpoint) => createHttpExecutor({ endpoint, body }),
      input: { doc: { text: png } },
    };
    expect(await refusalOf(http)).toBeUndefined();
    expect(await refusalOf({ ...http, input: { doc: {} } })).toMatch(/input\.doc: .*needs the field "text"/);
    expect(await refusalOf({ ...http, runtimeContext: { values: 1 } })).toContain('would not be sent');
    expect(await refusalOf({ ...http, artifact: prompt('Do {task}') })).toContain('unexpanded');
  });
});

it('scores the answer and the verdict that follow reasoning, and refuses a placeholder over the wire', async () => {
  const verdict = (score) => JSON.stringify({ scores: [{ metricId: 'good', score, reason: 'It is so.' }] });
  const model = await saying('Lyon? No.\n</think>\n\nParis');
  const judge = await saying(`Perhaps ${verdict(1)}? No.\n</think>\n\n${verdict(5)}`);
  const services = [await served(openai(model.url)), await served(createOpenAiJudge({ baseUrl: judge.url }))];
  const api = await localApi(services.map(({ url }) => url));
  const contractWith = (artifact) => ({
    schemaVersion: 'evalmesh.contract/v1',
    contractId: 'capitals',
    version: '1',
    dataset: {
      datasetId: 'd',
      version: '1',
      samples: [{ sampleId: 's', input: 'France?', expected: 'Paris' }],
    },
    variants: [
      {
        variantId: 'v',
        artifact,
        executor: { registryId: 'executor:openai', version: '1', config: { model: 'm' } },
      },
    ],
    evaluators: [
      { evaluatorKind: 'exact-match' },
      {
        evaluatorKind: 'rubric-judge',
        evaluatorId: 'quality',
        rubrics: [{ metricId: 'good', criterionId: 'good', prompt: 'Grade it.', rubric: '5 is right.' }],
        judges: [{ memberId: 'a', model: 'j', judge: { registryId: 'judge:openai', version: '1' } }],
      },
    ],
  });
  await expect(api.run(contractWith(prompt('Answer {question}')))).rejects.toThrow('unexpanded');
  const { report, runId } = await api.run(contractWith(prompt('Answer.')));
  expect([report.analyses['correct:v'].estimate, report.analyses['good:v'].estimate]).toEqual([1, 5]);
  const kept = JSON.stringify((await api.client(ResultService).getSample({ runId, sampleId: 's' })).trials);
  expect(kept).toMatch(/reasoning.{1,8}Lyon\? No/);
  expect(kept).toMatch(/Perhaps.*<\/think>/);
});
