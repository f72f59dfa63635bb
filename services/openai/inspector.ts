// Ollama and llama.cpp call some answers complete that are not what was asked for. Their own APIs show which.
import type { Failure, Usage } from '../../schemas/calls.js';
import type { Turn } from '../../schemas/history.js';
import { type Json, resolvePointer, tryParseJson } from '../../schemas/json.js';
import { objectsAt, textAt } from '../common/model.js';
import { isSuccess, type Response } from '../http/send.js';
import type { ModelConfig } from './options.js';
import { chatRequest } from './requests.js';

/** No context is smaller. */
const MIN_CONTEXT_TOKENS = 128;

type Api = 'responses' | 'chat';
/** Asks the server's own API, with a POST if there is a body. */
type Query = (route: string, body: object | undefined, signal: AbortSignal) => Promise<Json | undefined>;
type Finding = { failure: Failure } | undefined;

interface Exchange {
  response: Response;
  answer: Json | undefined;
  usage: Usage | undefined;
  turns: Turn[];
  config: ModelConfig;
  signal: AbortSignal;
}

/** The inspector returns a promise only for a server that needs a closer look. */
export function createInspector(api: Api, query: Query) {
  return (exchange: Exchange): Promise<Finding> | undefined => {
    const { response, answer } = exchange;
    if (!isSuccess(response)) return undefined;
    if (isOllamas(answer)) return inspectOllama(exchange, api, query);
    if (response.headers.server === 'llama.cpp' && api === 'responses')
      return inspectLlamaCpp(exchange, query);
    return undefined;
  };
}

/** Its `/v1/responses` gives no name, but has short numbers as ids and repeats settings that OpenAI's lacks. */
const isOllamas = (answer: Json | undefined) =>
  textAt(answer, '/system_fingerprint') === 'fp_ollama' ||
  (/^resp_\d{1,6}$/.test(textAt(answer, '/id') ?? '') &&
    resolvePointer(answer, '/presence_penalty') !== undefined);

const failed = (code: string, message: string) => ({ failure: { code, message } });
const tokensOf = ({ inputTokens = 0, outputTokens = 0 }: Usage = {}) => inputTokens + outputTokens;

async function inspectLlamaCpp({ usage, config, signal }: Exchange, query: Query): Promise<Finding> {
  if (tokensOf(usage) < MIN_CONTEXT_TOKENS) return undefined;
  const properties = await query(`/props?model=${encodeURIComponent(config.model)}`, undefined, signal);
  const context = resolvePointer(properties, '/default_generation_settings/n_ctx');
  if (typeof context !== 'number' || context <= 0 || tokensOf(usage) < context) return undefined;
  return failed('output-truncated', `The answer filled the context of ${context} tokens; raise --ctx-size.`);
}

async function inspectOllama(exchange: Exchange, api: Api, query: Query): Promise<Finding> {
  const ignored = ignoredByOllama(exchange.config, api);
  if (ignored) return failed('setting-ignored', `Ollama ignores ${ignored}.`);
  if (!(await overflows(exchange, query)) && !(await lostTurns(exchange, query))) return undefined;
  return failed(
    'input-truncated',
    "Ollama dropped part of the prompt to fit the model's context; raise OLLAMA_CONTEXT_LENGTH, or the model's num_ctx.",
  );
}

function ignoredByOllama(
  { toolChoice = 'auto', parallelToolCalls, seed, outputFormat }: ModelConfig,
  api: Api,
) {
  if (toolChoice !== 'auto') return 'toolChoice; remove it';
  if (parallelToolCalls === false) return 'parallelToolCalls; remove it';
  const setting = seed === undefined ? outputFormat?.kind === 'json-object' && 'json-object' : 'seed';
  return api === 'responses' && setting && `${setting} on /v1/responses; set the service's option api: chat`;
}

/** Ollama cuts a prompt down to the context, and forgets more of it when the answer needs the room. */
async function overflows({ usage, config, signal }: Exchange, query: Query): Promise<boolean> {
  if (tokensOf(usage) < MIN_CONTEXT_TOKENS) return false;
  const names = [config.model, `${config.model}:latest`].map((name) => name.toLowerCase());
  const loaded = objectsAt(await query('/api/ps', undefined, signal), '/models');
  const context = loaded.find(({ name }) => names.includes(String(name).toLowerCase()))?.context_length;
  const { inputTokens = 0 } = usage ?? {};
  if (typeof context === 'number' && context > 0)
    return inputTokens >= context - 1 || tokensOf(usage) > context;
  // The model may be unloaded already. A prompt of just the size that contexts have was then most likely cut to it.
  return inputTokens >= 2048 && Number.isInteger(Math.log2(inputTokens));
}

/** It also leaves out a history's first turns, which no count shows. Rendering the prompt does, and runs no model. */
async function lostTurns({ turns, config, signal }: Exchange, query: Query): Promise<boolean> {
  if (turns.filter(({ role }) => role !== 'system').length < 2) return false;
  const messages = turns.map(({ role, content, toolCalls }) => ({
    role,
    content: content.filter((part) => typeof part === 'string').join('\n'),
    images: content.flatMap((part) => (typeof part === 'string' ? [] : (part.url.split(',')[1] ?? []))),
    tool_calls: toolCalls?.map((call) => ({
      function: { name: call.name, arguments: tryParseJson(call.arguments, JSON.parse) },
    })),
  }));
  const { model, tools } = chatRequest([], config);
  const request = {
    model,
    tools,
    messages,
    stream: false,
    _debug_render_only: true,
    options: { num_predict: 1 },
  };
  const [cut, whole] = await Promise.all(
    [true, false].map(async (truncate) =>
      textAt(await query('/api/chat', { ...request, truncate }, signal), '/_debug_info/rendered_template'),
    ),
  );
  return cut !== whole;
}
