// What the providers that are known by their address take. A plan that sets anything else is refused.
import { type TObject, type TProperties, Type } from '@sinclair/typebox';
import { list, literal, optional, strict } from '../../schemas/fields.js';
import { isAzure, OPENAI } from './base-url.js';

export interface Host {
  /** It reads OpenAI's names for the settings, and needs no others. */
  isKnown: boolean;
  takesSchemas: boolean;
  /** Narrower schemas for fields of the config. */
  limits: TProperties;
}

const never = (why: string) => optional(Type.Never(), why);
const IGNORED = "Anthropic's compatible endpoint ignores it";

const ANTHROPIC: TProperties = {
  effort: never(`${IGNORED}, and takes "thinking" in the service's option extraBody`),
  seed: never(IGNORED),
  outputFormat: optional(
    strict({ kind: literal('prompt-json') }),
    "Anthropic's compatible endpoint ignores the other kinds",
  ),
  temperature: optional(Type.Number({ minimum: 0, maximum: 1 })),
  tools: optional(
    list(
      Type.Object({
        strict: optional(Type.Literal(false), IGNORED),
        function: optional(Type.Object({ strict: optional(Type.Literal(false), IGNORED) })),
      }),
    ),
  ),
};

export function hostOf(origin: string, api: 'responses' | 'chat'): Host {
  if (origin === 'https://api.anthropic.com')
    return { isKnown: true, takesSchemas: false, limits: ANTHROPIC };
  const isKnown = origin === OPENAI || isAzure(origin);
  const limits: TProperties = {};
  if (isKnown && api === 'responses')
    limits.seed = never("OpenAI takes a seed only with the service's option api: chat");
  return { isKnown, takesSchemas: true, limits };
}

/** The limits stand apart, under the addition `limits`, so that a new one makes no recorded call new. */
export function narrowed(config: TObject, { limits }: Host): TObject {
  return Object.keys(limits).length > 0 ? { ...config, allOf: [Type.Object(limits)] } : config;
}
