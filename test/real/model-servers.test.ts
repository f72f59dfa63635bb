import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { createOpenAiExecutor } from '../../services/openai/executor.js';
import { evalmesh } from '../support/cli.js';
import { writeFiles } from '../support/files.js';
import { CONTEXT_TOKENS, MODEL, startLlamaCpp, startOllama } from '../support/model-servers.js';
import { callWith } from '../support/stand-in.js';

const APIS = ['responses', 'chat'] as const;
const CAPITALS = { France: 'Paris', Italy: 'Rome', Japan: 'Tokyo', Spain: 'Madrid', Peru: 'Lima' };
const CITY = {
  kind: 'json-schema',
  schema: {
    type: 'object',
    properties: { city: { type: 'string', enum: Object.values(CAPITALS) } },
    required: ['city'],
    additionalProperties: false,
  },
};
/** Each word is a token. */
const words = (count) => ' apple'.repeat(count);

const judged = (metricId, outputFormat?) => ({
  evaluatorKind: 'rubric-judge',
  evaluatorId: metricId,
  rubrics: [
    { metricId, criterionId: 'right', prompt: 'Is the city right?', rubric: '5 is right, and 1 is wrong.' },
  ],
  judges: [
    {
      memberId: 'a',
      model: MODEL,
      judge: {
        registryId: 'judge:openai',
        version: '1',
        config: { temperature: 0, maxOutputTokens: 120, outputFormat },
      },
    },
  ],
});

const contract = {
  schemaVersion: 'evalmesh.contract/v1',
  contractId: 'capitals',
  version: '1',
  dataset: {
    datasetId: 'capitals',
    version: '1',
    samples: Object.entries(CAPITALS).map(([country, city]) => ({
      sampleId: country,
      input: `What is the capital of ${country}?`,
      expected: { city },
    })),
  },
  variants: APIS.map((api) => ({
    variantId: api,
    executor: {
      registryId: `executor:${api}`,
      version: '1',
      config: { model: MODEL, temperature: 0, maxOutputTokens: 30, outputFormat: CITY },
    },
  })),
  evaluators: [{ evaluatorKind: 'exact-match' }, judged('schema'), judged('plain', { kind: 'prompt-json' })],
};

describe.each([
  ['Ollama', startOllama],
  ['llama.cpp', startLlamaCpp],
])('%s', { timeout: 1_800_000 }, (name, start) => {
  let server: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    server = await start();
  }, 1_800_000);
  afterAll(() => server?.stop());

  const ask = (api, input, config = {}) =>
    createOpenAiExecutor({ baseUrl: server.url, api }).execute(
      callWith({ input, config: { model: MODEL, temperature: 0, ...config } }),
    );

  it('answers on both APIs, and judges', async () => {
    const baseUrl = server.url;
    const executors = APIS.map((api) => ({ service: 'openai', registryId: `executor:${api}`, baseUrl, api }));
    const services = [...executors, { service: 'openai-judge', baseUrl }];
    const directory = writeFiles({ 'contract.json': contract, 'services.json': { services } });
    const { stdout } = await evalmesh(
      directory,
      'run',
      'contract.json',
      '--services',
      'services.json',
      '--json',
    );
    const { variants, failures } = JSON.parse(stdout);
    const parsed = (metricId) =>
      variants.reduce((sum, { metrics }) => sum + metrics[metricId].coverage.observed, 0);
    console.log(
      `${name}: of 10 verdicts, ${parsed('schema')} parse with the schema and ${parsed('plain')} without.`,
    );
    console.log(
      failures.map(({ metricId = 'call', code, count }) => `${metricId}: ${count} ${code}`).join('\n'),
    );
    for (const { coverage, metrics } of variants) {
      expect(coverage.succeeded).toBe(5);
      expect(metrics.correct.mean).toBeGreaterThan(0.5);
    }
    expect(parsed('schema')).toBeGreaterThan(parsed('plain'));
  });

  describe.each(APIS)('on %s', (api) => {
    it('keeps to the cap, and the answer is not scored', async () => {
      const reply = await ask(api, 'Write a long story.', { maxOutputTokens: 4 });
      expect(reply).toMatchObject({ usage: { outputTokens: 4 }, failure: { code: 'output-truncated' } });
    });

    it('gives no answer to a prompt that does not fit', async () => {
      const long = words(CONTEXT_TOKENS + 100);
      const history = (first) =>
        ['user', 'assistant', 'user'].map((role, at) => ({ role, content: at ? 'Hi' : first }));
      const config = { maxOutputTokens: 30, outputFormat: CITY };
      for (const input of [long, history(long)])
        expect((await ask(api, input, config)).failure?.code).toBe(
          name === 'Ollama' ? 'input-truncated' : 'http-400',
        );
      expect((await ask(api, history('Hi'), config)).failure).toBeUndefined();
    });

    it('gives no answer that ran out of context', async () => {
      const input = words(CONTEXT_TOKENS - (name === 'Ollama' ? 12 : 33));
      const { failure } = await ask(api, input, { outputFormat: CITY });
      expect(failure?.code).toBe(name === 'Ollama' ? 'input-truncated' : 'output-truncated');
    });

    it('keeps to a seed, or says that it does not', async () => {
      const told = () => ask(api, 'Tell a story.', { seed: 1, temperature: 1.5, maxOutputTokens: 6 });
      // A prompt from the cache gives slightly other numbers than a new one.
      const [, first, second] = [await told(), await told(), await told()];
      if (name === 'Ollama' && api === 'responses') expect(first.failure.code).toBe('setting-ignored');
      else expect(first.output).toBe(second.output);
    });
  });
});
