// Providers' list prices, from the data that @pydantic/genai-prices ships with. Nothing is fetched.
import { createRequire } from 'node:module';
import type * as GenaiPrices from '@pydantic/genai-prices';
import type { JsonObject } from '../../schemas/json.js';

export interface Tokens {
  /** All of it, with what was read from a cache and what was written to one. */
  input: number;
  cached: number;
  written: number;
  output: number;
}

export interface Quote {
  /** In US dollars. */
  amount: number;
  prices: JsonObject;
}

export type PriceList = (tokens: Tokens, model?: string, serviceTier?: string) => Quote | undefined;

/** The list of the provider whose own endpoint `url` is. A gateway may charge anything for the same model. */
export function findPriceList(url: string): PriceList | undefined {
  // The data is slow to load, and no provider is without TLS.
  if (!url.startsWith('https:')) return undefined;
  const { calcPrice, findProvider }: typeof GenaiPrices = createRequire(import.meta.url)(
    '@pydantic/genai-prices',
  );
  const provider = findProvider({ providerApiUrl: url });
  // Its patterns also match a longer host, and a provider's URL inside a gateway's path.
  if (!provider || !url.match(provider.api_pattern)?.[0].startsWith(new URL(url).origin)) return undefined;

  return ({ input, cached, written, output }, model, serviceTier) => {
    if (model === undefined) return undefined;
    const found = calcPrice(
      { input_tokens: input, cache_read_tokens: cached, cache_write_tokens: written, output_tokens: output },
      model,
      { providerId: provider.id, priceContext: serviceTier ? { service_tier: serviceTier } : undefined },
    );
    // It calls a model free when it has no price for it.
    if (found?.model_price.input_mtok === undefined || found.model_price.output_mtok === undefined)
      return undefined;
    const { input_mtok, output_mtok, cache_read_mtok, cache_write_mtok } = found.model_price;
    const rate = (price = input_mtok) =>
      typeof price === 'number'
        ? price
        : (price.tiers.findLast(({ start }) => input > start)?.price ?? price.base);
    return {
      amount: found.total_price,
      prices: {
        source: `genai-prices/${provider.id}`,
        model: found.model.id,
        input: rate(input_mtok),
        cachedInput: rate(cache_read_mtok),
        ...(written > 0 && { cacheWriteInput: rate(cache_write_mtok) }),
        output: rate(output_mtok),
      },
    };
  };
}
