// A variant for each provider with each prompt, and the services that they need.
import { isDeepStrictEqual } from 'node:util';
import type { JsonObject } from '../../../../schemas/json.js';
import { PROMPTFOO_ECHO, type Reading } from '../../../../schemas/promptfoo.js';
import { translateHttp } from './http.js';
import type { Inputs } from './inputs.js';
import { translateOpenAi } from './openai.js';
import { listPrice } from './prices.js';
import { chatOf, type Prompt } from './prompts.js';
import { isHttp, type Provider } from './providers.js';
import type { Scripts } from './scripts.js';
import type { Variables } from './variables.js';

/** A prompt with its text for each row. */
export interface Rendered extends Prompt {
  name: string;
  texts: string[];
}

/** Short names that differ, such as `gpt-4.1` and `gpt-4.1-2`. */
export function createNamer(): (wish: string) => string {
  const taken = new Set<string>();
  const counts = new Map<string, number>();
  return (wish) => {
    const stem =
      wish
        .replace(/[^\p{L}\p{N}._]+/gu, '-')
        .replace(/^-|-$/g, '')
        .slice(0, 60) || 'unnamed';
    let name = stem;
    let count = counts.get(stem) ?? 1;
    while (taken.has(name)) name = `${stem}-${++count}`;
    counts.set(stem, count);
    taken.add(name);
    return name;
  };
}

export class Variants {
  readonly list: JsonObject[] = [];
  readonly readings: Record<string, Reading> = {};
  readonly #services: { name: string; entry: JsonObject }[] = [];
  readonly #nameService = createNamer();
  usesEcho = false;

  constructor(
    readonly context: { inputs: Inputs; variables: Variables; scripts: Scripts; needsPrices: boolean },
  ) {}

  get services(): JsonObject[] {
    return this.#services.map(({ name, entry }) =>
      name === entry.service ? entry : { ...entry, registryId: `executor:${name}` },
    );
  }

  add(variantId: string, provider: Provider, prompt: Rendered): void {
    const transform = provider.transform?.value
      ? this.context.scripts.transform(provider.transform)
      : undefined;
    const { reading, ...variant } = this.#translate(provider, prompt);
    this.list.push({ variantId, ...variant });
    this.readings[variantId] = { ...reading, transform, prompt: prompt.name };
  }

  #translate(
    provider: Provider,
    { raw, texts, config: own, spot }: Rendered,
  ): { reading?: Reading; executor: JsonObject[string]; prompt?: string } {
    const { inputs, variables } = this.context;
    if (provider.id === 'echo') {
      this.usesEcho = true;
      return { executor: { registryId: PROMPTFOO_ECHO }, prompt: inputs.template(raw, texts, 'prompt') };
    }
    if (isHttp(provider.id)) {
      const { options, reading, takesPrompt } = translateHttp(provider, texts, this.context);
      const executor = this.#service({ service: 'http', ...options });
      return { reading, executor, ...(takesPrompt && { prompt: inputs.template(raw, texts, 'prompt') }) };
    }
    const chats = texts.map((text) => chatOf(text, spot));
    const { options, config, parseJson } = translateOpenAi(
      { ...provider, config: { ...provider.config, ...own } },
      variables,
    );
    const prices = this.context.needsPrices ? listPrice(String(config.model)) : undefined;
    const name = this.#service({
      service: 'openai',
      ...options,
      // promptfoo sends a file that stands in a text as text. A message's image parts are sent either way.
      mediaAsText: true,
      ...(prices && { prices }),
    });
    return {
      reading: parseJson ? { parseJson } : {},
      executor: { registryId: `executor:${name}`, config },
      prompt: inputs.template(raw, chats, 'prompt'),
    };
  }

  #service(entry: JsonObject): string {
    const known = this.#services.find((service) => isDeepStrictEqual(service.entry, entry));
    const name = known?.name ?? this.#nameService(String(entry.service));
    if (!known) this.#services.push({ name, entry });
    return name;
  }
}
