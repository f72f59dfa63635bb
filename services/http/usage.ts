// An endpoint's token counts, and what they cost.
import type { ExecuteCall, Usage } from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import { isObject, type Json, tryParseJson } from '../../schemas/json.js';
import { readUsage, textAt } from '../common/model.js';
import { createPricer } from '../common/prices.js';
import type { HttpOptions } from './options.js';

/** Cached tokens are looked for beside the input tokens, where OpenAI, Google and Anthropic put them. */
export function readCounts(source: Json | undefined, { usage }: HttpOptions): Usage | undefined {
  const { cachedInputTokens, ...totals } = usage ?? {};
  const input = totals.inputTokens;
  if (input === undefined) return readUsage(source, totals);
  const beside = (name: string) => input.replace(/[^/]*$/, name);
  const usual = input.endsWith('/promptTokenCount')
    ? beside('cachedContentTokenCount')
    : `${input}_details/cached_tokens`;
  const details = {
    cachedInputTokens: cachedInputTokens ?? usual,
    cacheWriteInputTokens: `${input}_details/cache_write_tokens`,
    // Anthropic leaves these out of its input tokens.
    ...(input.endsWith('/input_tokens') &&
      cachedInputTokens === undefined && {
        extraCachedInputTokens: beside('cache_read_input_tokens'),
        extraCacheWriteInputTokens: beside('cache_creation_input_tokens'),
      }),
  };
  return readUsage(source, { ...totals, details });
}

/** `undefined` when no call could be priced. */
export function createHttpPricer({ endpoint, usage, prices }: HttpOptions) {
  if (usage?.inputTokens === undefined || usage.outputTokens === undefined) {
    if (prices)
      refuse(['prices'], 'needs token counts; point usage.inputTokens and usage.outputTokens at them');
    return undefined;
  }
  const price = createPricer(prices, endpoint);
  if (!price) return undefined;
  const names = Object.keys(prices ?? {});

  return (counts: Usage | undefined, { config }: ExecuteCall, sent: string | undefined, received: string) => {
    const [request, response] = [sent ?? '', received].map((text) => tryParseJson(text, JSON.parse));
    const named = textAt(request, '/model') ?? textAt(config, '/model');
    // A text in the config may be choosing the model under another name.
    const isFixed = !(isObject(config) && Object.values(config).some((value) => typeof value === 'string'));
    const isSole = isFixed && names.length === 1 && textAt(response, '/model') === undefined;
    return price(counts, named ?? (isSole ? names[0] : undefined), response);
  };
}
