import { calcPrice } from '@pydantic/genai-prices';
import type { JsonObject } from '../../../../schemas/json.js';

/** OpenAI's price as a service's `prices`. promptfoo charges it at any address, and our services only at OpenAI's. */
export function listPrice(model: string): JsonObject | undefined {
  const listed = calcPrice({ input_tokens: 1, output_tokens: 1 }, model, {
    providerId: 'openai',
  })?.model_price;
  const [input, cachedInput = input, output] = [
    listed?.input_mtok,
    listed?.cache_read_mtok,
    listed?.output_mtok,
  ].map((price) => (typeof price === 'object' ? price.base : price));
  return input && cachedInput && output ? { [model]: { input, cachedInput, output } } : undefined;
}
