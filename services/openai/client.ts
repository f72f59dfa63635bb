import type { Call, Failure } from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import type { Turn } from '../../schemas/history.js';
import { digestJson, type Json, type JsonObject, resolvePointer, tryParseJson } from '../../schemas/json.js';
import type { Capabilities } from '../../schemas/service.js';
import { createMask, createReplyMask, type Mask } from '../common/mask.js';
import { readUsage, textAt } from '../common/model.js';
import { readVariable } from '../common/options.js';
import { createPricer } from '../common/prices.js';
import { type ReasonedReply, withoutReasoning } from '../common/reasoning.js';
import { credentialsIn } from '../common/secrets.js';
import {
  isHeaderValue,
  isSuccess,
  MAX_RESPONSE_BYTES,
  providerFailure,
  queuesAt,
  type Response,
  send,
  statusFailure,
} from '../http/send.js';
import { OPENAI, resolveBaseUrl } from './base-url.js';
import { hostOf } from './hosts.js';
import { createInspector } from './inspector.js';
import { createNegotiator } from './negotiator.js';
import type { ModelConfig, OpenAiJudgeOptions, OpenAiOptions } from './options.js';
import { PROTOCOLS, type Protocol } from './protocols.js';
import { schemaFormat } from './requests.js';

const BILLING_STOP = /insufficient_quota|credit_balance|billing|(spend|usage)_limit/;

const CAP_FIELDS = ['/max_output_tokens', '/max_completion_tokens', '/max_tokens'];

/** Its output is text, or the calls to the config's tools. */
type ModelReply = Omit<ReasonedReply, 'output'> & { output?: string | Json[] };

/** Asks a model once per call. Retrying is the plan's business, where it is counted. */
export function createClient(
  options: OpenAiOptions,
  api: keyof typeof PROTOCOLS,
  keepTags = options.keepTags,
) {
  const protocol = PROTOCOLS[api];
  const { origin, root } = resolveBaseUrl(options.baseUrl);
  const path = root + protocol.path;
  const key = readKey(options, origin);
  const credentials = [key ?? '', ...credentialsIn(options.extraBody)];
  const mask = createMask(credentials);
  const maskReply = createReplyMask(credentials);
  const headers = { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) };
  const price = createPricer(options.prices, origin + path);
  const host = hostOf(origin, api);
  const negotiate = createNegotiator();
  const inspector = createInspector(api, async (route, body, signal) => {
    const request = { origin, path: root.replace(/\/v1$/, '') + route, headers, signal };
    const response = await send(
      { ...request, method: body ? 'POST' : 'GET', body: body && JSON.stringify(body) },
      mask,
    );
    return 'failure' in response ? undefined : tryParseJson(response.text, JSON.parse);
  });

  return {
    host,
    capabilities: {
      maxInFlight: 64,
      ...queuesAt(origin),
      determinism: 'stochastic',
      usage: 'optional',
      providerCost: price ? 'optional' : 'unsupported',
    } satisfies Capabilities,
    facets: {
      adapter: `openai-${api}/2`,
      endpoint: digestJson(origin + path),
      maxResponseBytes: MAX_RESPONSE_BYTES,
      ...(options.extraBody && { extraBody: digestJson(options.extraBody) }),
      ...(options.keepTags && { keepTags: options.keepTags }),
    },
    /** `wishedSchema` is asked for where the server supports that, unless the user has chosen a format. */
    async ask(
      turns: Turn[],
      config: ModelConfig,
      { signal, traceparent }: Call,
      wishedSchema?: JsonObject,
    ): Promise<ModelReply> {
      const required = { ...options.extraBody, ...definedIn(protocol.request(turns, config)) };
      const wishes = wishedSchema && host.takesSchemas && !config.outputFormat && !required.response_format;
      const optional = definedIn({
        ...(!host.isKnown && protocol.synonyms(config, options.extraBody)),
        ...(wishes && { response_format: schemaFormat({ name: 'verdict', schema: wishedSchema }) }),
      });
      let durationMs = 0;
      let exchanges = 0;
      const response = await negotiate(required, optional, async (request) => {
        const startMs = performance.now();
        const body = JSON.stringify(request);
        const response = await send(
          { origin, path, method: 'POST', headers: { ...headers, traceparent }, body, signal },
          mask,
        );
        [durationMs, exchanges] = [performance.now() - startMs, exchanges + 1];
        return response;
      });
      if ('failure' in response) return response;
      const answer = tryParseJson(response.text, JSON.parse);
      const reply = maskReply(
        readReply(response, answer, required, protocol, mask, { keepTags, tools: config.tools }),
      );
      const inspection = inspector({ response, answer, usage: reply.usage, turns, config, signal });
      if (inspection) Object.assign(reply, await inspection);
      // The questions before and after the answer are ours, and no part of the model's time.
      if (inspection || exchanges > 1) reply.durationMs = durationMs;
      if (price) reply.usage = price(reply.usage, config.model, answer);
      if (reply.failure?.code === 'http-401' && !key)
        reply.failure.message += ' (no key was sent; set the option apiKeyEnv)';
      if (reply.failure?.code === 'http-404' && api === 'responses')
        reply.failure.message += ' (if the server has only chat completions, set the option api: chat)';
      return reply;
    },
  };
}

const definedIn = (fields: object): JsonObject =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));

/** OpenAI's key goes to another host only when the user paired the two, by `apiKeyEnv` or OPENAI_BASE_URL. */
function readKey({ apiKeyEnv, baseUrl }: OpenAiJudgeOptions, origin: string): string | undefined {
  const name = apiKeyEnv ?? 'OPENAI_API_KEY';
  if (!apiKeyEnv && origin !== OPENAI && (baseUrl || !process.env[name]?.trim())) return undefined;
  const place = apiKeyEnv ? ['apiKeyEnv'] : [];
  const key = readVariable(name, place);
  if (!isHeaderValue(key))
    refuse(place, `${name} holds a line break or a character that is not ASCII; remove it`);
  return key;
}

function readReply(
  response: Response,
  body: Json | undefined,
  request: Json,
  protocol: Protocol,
  mask: Mask,
  { keepTags, tools }: Pick<OpenAiOptions & ModelConfig, 'keepTags' | 'tools'>,
): ModelReply {
  const usage = readUsage(body, protocol.usage);
  if (!isSuccess(response)) return { usage, failure: httpFailure(response, body, mask) };
  const { text, refusal, thoughts, toolCalls, stoppedBy } = protocol.read(body ?? null);
  const reply = { ...withoutReasoning(text ?? '', keepTags, thoughts), usage };
  if (text === undefined) reply.output = undefined;
  const failed = (code: string, message = textAt(body, '/error/message') ?? response.text) => ({
    ...reply,
    failure: { code, message: mask(message) },
  });

  if (refusal) return { ...failed('refused', refusal), output: reply.output || refusal };
  const isCall = tools && toolCalls && stoppedBy === 'tool-call-unanswered';
  if (stoppedBy && !isCall) return failed(stoppedBy);
  // Ollama's /v1/responses calls an answer completed even when the cap ended it.
  const cap = Math.min(...capsIn(request), ...capsIn(body));
  if ((usage?.outputTokens ?? 0) >= cap)
    return failed('output-truncated', `The answer used up its cap of ${cap} tokens; raise maxOutputTokens.`);
  if (isCall) return { trace: reply.trace, usage, output: toolCalls };
  return reply.failure || reply.output?.trim() ? reply : failed('output-missing');
}

/** A response may repeat the cap, which can be the server's own. */
function capsIn(message: Json | undefined): number[] {
  return CAP_FIELDS.map((pointer) => resolvePointer(message, pointer)).flatMap((cap) =>
    typeof cap === 'number' && cap > 0 ? cap : [],
  );
}

function httpFailure(response: Response, body: Json | undefined, mask: Mask): Failure {
  const { status } = response;
  const kind = `${textAt(body, '/error/type')} ${textAt(body, '/error/code')}`;
  if (status === 402 || BILLING_STOP.test(kind)) {
    // No wait is passed on: time does not refill an account.
    const { code, message } = statusFailure(response, mask, 'quota-exhausted');
    return { code, message };
  }
  if (kind.includes('content_filter')) return statusFailure(response, mask, 'content-filtered');
  return providerFailure(response, mask);
}
