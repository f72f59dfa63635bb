// An `openai:` provider as the options of the `openai` service and a variant's config.
import { isObject, type Json, type JsonObject } from '../../../../schemas/json.js';
import type { Grader } from '../../../../schemas/promptfoo.js';
import { ReasoningTag } from '../../../../schemas/reasoning.js';
import { isTemplate } from './nunjucks.js';
import type { Provider } from './providers.js';
import { refuseOthers, type Spot } from './spot.js';
import { ENV_REFERENCE, isCredential, type Variables } from './variables.js';

const SHARED =
  'model apiBaseUrl apiHost apiKey apiKeyEnvar apiKeyRequired temperature top_p reasoning_effort response_format omitDefaults showThinking passthrough'.split(
    ' ',
  );
/** Besides those, what each API takes as a token limit, what it is sent as written, and what only our service sets. */
const APIS = {
  chat: {
    limits: ['max_tokens', 'max_completion_tokens'],
    verbatim: ['seed', 'stop', 'presence_penalty', 'frequency_penalty', 'user', 'metadata', 'service_tier'],
    ownFields: ['model', 'messages', 'tools', 'stream'],
  },
  responses: {
    limits: ['max_output_tokens'],
    verbatim: ['instructions', 'user', 'metadata', 'truncation', 'service_tier'],
    ownFields: ['model', 'input', 'tools', 'stream', 'store'],
  },
};
const NOT_CHAT =
  /^(completion|embeddings?|assistant|agents.*|realtime|image|video|moderation|transcription|tts|speech|codex.*|chatkit|live|decisions)$|instruct$|^(davinci|babbage|text-)|audio|realtime/;
const ADDRESSES = ['OPENAI_API_HOST', 'OPENAI_API_BASE_URL', 'OPENAI_BASE_URL'];
const GPT_6 = /(^|\/|ft:)gpt-6/;
const REASONS = /(^|\/|ft:)(o[134]|gpt-[5-9])/;

export function translateOpenAi(provider: Provider, variables: Variables): Grader & { parseJson: boolean } {
  const { config, id, spot } = provider;
  const [, kind = '', ...rest] = id.split(':');
  const isNamed = kind === 'chat' || kind === 'responses';
  const model = variables.resolve(isNamed ? rest.join(':') || String(config.model?.value ?? '') : kind);
  if (!isNamed && NOT_CHAT.test(kind)) spot.refuse('is no chat or responses model');
  if (!model || isTemplate(model)) spot.refuse('needs the name of its model, as in openai:chat:MODEL');
  const prefersResponses = /^gpt-(5\.([6-9]|\d\d)|[6-9])|-(pro|codex)\b/.test(kind);
  const api = kind === 'responses' || prefersResponses ? 'responses' : 'chat';
  const { limits, verbatim, ownFields } = APIS[api];
  refuseOthers(config, [...SHARED, ...limits, ...verbatim]);

  const reasons = REASONS.test(model);
  // promptfoo has defaults of its own, and withholds from a reasoning model what it would reject.
  const isGpt6 = GPT_6.test(model);
  const samples = isGpt6 ? config.reasoning_effort?.value === 'none' : !reasons;
  const defaults = config.omitDefaults?.value ? {} : { temperature: 0, limit: reasons ? undefined : 1024 };
  const limit =
    api === 'responses'
      ? config.max_output_tokens
      : reasons
        ? (config.max_completion_tokens ?? (isGpt6 ? config.max_tokens : undefined))
        : config.max_tokens;
  const effort = reasons || model.includes('gpt-oss') ? config.reasoning_effort : undefined;
  const format = config.response_format && fixed(config.response_format);
  const extraBody = {
    ...Object.fromEntries(
      verbatim.flatMap((name) => (config[name]?.exists ? [[name, fixed(config[name])]] : [])),
    ),
    ...(format && formatFields(format, api)),
    ...(config.passthrough && Object(fixed(config.passthrough))),
  };
  const passed = config.passthrough?.loaded.fields ?? {};
  for (const [name, field] of Object.entries(passed))
    if (isCredential(name) || ownFields.includes(name)) field.refuse('cannot be passed through');
  // What is passed through wins in promptfoo, whereas a variant's config would win over `extraBody`.
  const unless = (names: string[], value: Json | undefined) =>
    names.some((name) => name in passed) ? undefined : value;
  return {
    options: defined({
      api,
      ...access(provider, variables),
      // promptfoo scores an answer with the reasoning in it.
      keepTags: ReasoningTag.enum,
      extraBody: Object.keys(extraBody).length > 0 ? extraBody : undefined,
    }),
    config: defined({
      model,
      temperature: unless(
        ['temperature'],
        samples ? (config.temperature?.number ?? defaults.temperature) : undefined,
      ),
      topP: unless(['top_p'], samples || !isGpt6 ? config.top_p?.number : undefined),
      maxOutputTokens: unless(limits, limit?.number ?? defaults.limit),
      effort: unless(['reasoning_effort', 'reasoning'], effort && fixed(effort)),
    }),
    parseJson: Object(format).type === 'json_schema',
  };
}

const defined = (fields: object): JsonObject => JSON.parse(JSON.stringify(fields));

/** A setting that is the same for every test. */
function fixed(spot: Spot) {
  const value = spot.expanded;
  if (/\{\{|\{%/.test(JSON.stringify(value)))
    spot.refuse("is a template, and a variant's settings are fixed");
  return value;
}

function formatFields(format: JsonObject[string], api: string): JsonObject {
  if (api === 'chat' || !isObject(format)) return { response_format: format };
  const { type = null, json_schema: nested, ...flat } = format;
  const { name = 'response_schema', schema = null } = isObject(nested) ? nested : flat;
  return { text: { format: type === 'json_schema' ? { type, name, schema, strict: true } : { type } } };
}

/** Our service reads only the last by itself, and would send the tests to OpenAI. */
const addressesInShell = (spot: Spot): Record<string, Spot> =>
  Object.fromEntries(
    ADDRESSES.flatMap((name) => (process.env[name] ? [[name, spot.with(`{{env.${name}}}`)]] : [])),
  );

function access({ config, name, spot }: Provider, variables: Variables) {
  const env = ADDRESSES.some((each) => variables.env[each]) ? variables.env : addressesInShell(spot);
  const host = config.apiHost ?? (config.apiBaseUrl ? undefined : env.OPENAI_API_HOST);
  const address = host ?? config.apiBaseUrl ?? env.OPENAI_API_BASE_URL ?? env.OPENAI_BASE_URL;
  const url = address && variables.resolve(host ? `https://${host.text}/v1` : address.text);
  if (address && url && (/[@?]/.test(url) || isTemplate(url.replace(ENV_REFERENCE, ''))))
    address.refuse('must be a plain address, or hold {{env.NAME}}');
  if (address && url && !isTemplate(url) && !/\/\/[^/]*.*\/v\d/.test(url))
    address.refuse(
      'has no version in its path, and evalmesh would add /v1; end it with /v1 if the server takes that',
    );
  const baseUrl = url === '{{env.OPENAI_BASE_URL}}' ? undefined : url;

  const { apiKey, apiKeyEnvar, apiKeyRequired } = config;
  const [reference] = apiKey?.text.matchAll(ENV_REFERENCE) ?? [];
  if (reference?.[1] && reference[0] === apiKey?.text)
    return { baseUrl, apiKeyEnv: variables.use(reference[1]) };
  // Another host's key gets a name of its own, so that it is never sent OpenAI's.
  if (apiKey)
    return { baseUrl, apiKeyEnv: variables.withhold(`${baseUrl ? name : 'openai'} api key`, apiKey) };
  if (apiKeyEnvar) return { baseUrl, apiKeyEnv: variables.use(apiKeyEnvar.text) };
  return {
    baseUrl,
    apiKeyEnv: apiKeyRequired?.value === false ? undefined : variables.use('OPENAI_API_KEY'),
  };
}
