import { describe, expect, it } from 'vitest';
import { identityDigest } from '../../schemas/service.js';
import { callWith, standIn } from '../../test/support/stand-in.js';
import { createHttpExecutor } from '../http/executor.js';
import { createOpenAiExecutor } from '../openai/executor.js';
import { createOpenAiJudge } from '../openai/judge.js';
import { createPricer } from './prices.js';

const prices = { m: { input: 2, cachedInput: 0.5, output: 8 } };
const counts = { inputTokens: 1000, outputTokens: 100, details: { cachedInputTokens: 400 } };
const chatUsage = {
  prompt_tokens: 1000,
  completion_tokens: 100,
  prompt_tokens_details: { cached_tokens: 400 },
};
const COST = { amount: 0.0022, currency: 'USD', reportedByProvider: false };
const OPENAI = 'https://api.openai.com/v1/responses';

describe('list prices', () => {
  const price = createPricer(prices, OPENAI);

  it("price the model that answered, unless the user's own name it", () => {
    const { providerCost, details } = price(counts, 'alias', { model: 'gpt-4.1-mini-2025-04-14' });
    expect(providerCost.amount).toBeCloseTo(0.00044, 12);
    expect(details.prices).toEqual({
      source: 'genai-prices/openai',
      model: 'gpt-4.1-mini',
      input: 0.4,
      cachedInput: 0.1,
      output: 1.6,
    });
    expect(price(counts, 'm', { model: 'gpt-4.1-mini' }).providerCost).toEqual(COST);
  });

  it.each([272_000, 272_001])('record the rates that were charged for %i tokens', (inputTokens) => {
    const { providerCost, details } = price({ inputTokens, outputTokens: 10 }, 'gpt-5.4');
    const { input, output } = details.prices;
    expect(providerCost.amount).toBeCloseTo((inputTokens * input + 10 * output) / 1e6, 12);
  });

  it.each([
    ['unheard-of', counts],
    ['omni-moderation-latest', counts],
    ['constructor', counts],
    ['m', { inputTokens: 1000 }],
    ['m', { inputTokens: 0, outputTokens: 0 }],
    ['m', { ...counts, inputTokens: 399 }],
  ])('give no cost for %s with %j', (model, usage) => {
    expect(price(usage, model)).toEqual(usage);
  });

  it.each([
    'https://api.openai.com.example.org/v1',
    'https://example.org/https://api.openai.com/v1',
    'http://localhost/v1',
  ])('do not apply at %s', (url) => {
    expect(createPricer(undefined, url)).toBeUndefined();
  });
});

it('bills as output the reasoning that only the total counts', () => {
  const usage = { ...counts, outputTokens: 10, totalTokens: 1100 };
  expect(createPricer(prices, 'http://localhost')(usage, 'm').providerCost).toEqual(COST);
});

it.each([
  ['stop', undefined],
  ['length', 'output-truncated'],
])('prices the answer of a model and a judge that ends with %s', async (finish_reason, code) => {
  const choices = [{ message: { content: 'a' }, finish_reason }];
  const { url: baseUrl } = await standIn(() => ({ body: { choices, usage: chatUsage } }));
  const executor = createOpenAiExecutor({ baseUrl, api: 'chat', prices });
  for (const { usage, failure } of [
    await executor.execute(callWith({ config: { model: 'm' } })),
    await createOpenAiJudge({ baseUrl, prices }).invoke(callWith({ model: 'm', prompt: 'Well?' })),
  ]) {
    expect(failure?.code).toBe(code);
    expect(usage.providerCost).toEqual(COST);
    expect(usage.details.prices).toEqual({ source: 'prices', model: 'm', ...prices.m });
  }
});

describe('http', () => {
  const usage = { inputTokens: '/usage/prompt_tokens', outputTokens: '/usage/completion_tokens' };
  const plain = { text: 'a', usage: chatUsage };
  async function costOf(body, options = {}, config = {}) {
    const { url: endpoint } = await standIn(() => ({ body }));
    const executor = createHttpExecutor({ endpoint, output: '/text', usage, prices, ...options });
    return (await executor.execute(callWith({ config }))).usage.providerCost;
  }

  it('finds the model, and does not guess it', async () => {
    const two = { prices: { ...prices, other: { input: 9, output: 9 } } };
    expect(await costOf(plain)).toEqual(COST);
    expect(await costOf(plain, two, { model: 'm' })).toEqual(COST);
    expect(await costOf(plain, { ...two, body: { q: '{{input}}', model: 'm' } })).toEqual(COST);
    expect(await costOf({ ...plain, model: 'm' }, two)).toEqual(COST);
    expect(await costOf(plain, two)).toBeUndefined();
    expect(await costOf(plain, {}, { engine: 'other' })).toBeUndefined();
    expect(await costOf({ ...plain, model: 'other' })).toBeUndefined();
  });

  it('finds cached tokens in a stream, apart from the input, and where it is told', async () => {
    expect(await costOf(`data: ${JSON.stringify(plain)}\n\ndata: [DONE]\n\n`)).toEqual(COST);
    const apart = {
      text: 'a',
      input_tokens: 600,
      cache_read_input_tokens: 400,
      out: 100,
      all: 1000,
      hit: 400,
    };
    for (const input of [
      { inputTokens: '/input_tokens' },
      { inputTokens: '/all', cachedInputTokens: '/hit' },
    ])
      expect(await costOf(apart, { usage: { ...input, outputTokens: '/out' } })).toEqual(COST);
  });

  it('refuses prices without token counts, and keeps its identity under new ones', () => {
    const create = (options) => createHttpExecutor({ endpoint: 'http://localhost', prices, ...options });
    expect(() => create({})).toThrow('prices: needs token counts');
    const changed = {
      usage: { ...usage, cachedInputTokens: '/hit' },
      prices: { n: { input: 1, output: 1 } },
    };
    expect(identityDigest(create(changed))).toBe(identityDigest(create({ usage })));
  });
});
