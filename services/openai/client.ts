import type { Failure, JudgeReply } from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import { digestJson, type Json, tryParseJson } from '../../schemas/json.js';
import { createMask, type Mask } from '../common/mask.js';
import { readUsage, textAt } from '../common/model.js';
import { readVariable } from '../common/options.js';
import {
  isHeaderValue,
  isSuccess,
  MAX_RESPONSE_BYTES,
  type Response,
  send,
  statusFailure,
} from '../http/send.js';
import { OPENAI, resolveBaseUrl } from './base-url.js';
import type { ModelConfig, OpenAiJudgeOptions } from './options.js';
import { type Message, PROTOCOLS, type Protocol } from './protocols.js';

const BILLING_STOP = /insufficient_quota|credit_balance|billing|(spend|usage)_limit/;

/** Asks a model once per call. Retrying is the plan's business, where it is counted. */
export function createClient(options: OpenAiJudgeOptions, api: keyof typeof PROTOCOLS) {
  const protocol = PROTOCOLS[api];
  const { origin, root } = resolveBaseUrl(options.baseUrl);
  const path = root + protocol.path;
  const key = readKey(options, origin);
  const mask = createMask(key ? [key] : []);
  const headers = { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) };

  return {
    facets: {
      adapter: `openai-${api}/1`,
      endpoint: digestJson(origin + path),
      maxResponseBytes: MAX_RESPONSE_BYTES,
      ...(options.extraBody && { extraBody: digestJson(options.extraBody) }),
    },
    async ask(messages: Message[], config: ModelConfig, signal: AbortSignal): Promise<JudgeReply> {
      const fields = Object.entries(protocol.request(messages, config)).filter(
        ([, set]) => set !== undefined,
      );
      const body = JSON.stringify({ ...options.extraBody, ...Object.fromEntries(fields) });
      const response = await send({ origin, path, method: 'POST', headers, body, signal }, mask);
      if ('failure' in response) return response;
      const reply = readReply(response, protocol, mask);
      if (reply.failure?.code === 'http-401' && !key)
        reply.failure.message += ' (no key was sent; set the option apiKeyEnv)';
      if (reply.failure?.code === 'http-404' && api === 'responses')
        reply.failure.message += ' (if the server has only chat completions, set the option api: chat)';
      return reply;
    },
  };
}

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

function readReply(response: Response, protocol: Protocol, mask: Mask): JudgeReply {
  const body = tryParseJson(response.text, JSON.parse);
  const usage = readUsage(body, protocol.usage);
  if (!isSuccess(response)) return { usage, failure: httpFailure(response, body, mask) };
  const { text, refusal, stoppedBy } = protocol.read(body ?? null);
  const code = refusal ? 'refused' : (stoppedBy ?? (text?.trim() ? undefined : 'output-missing'));
  if (!code) return { output: text, usage };
  const message = mask(refusal || (textAt(body, '/error/message') ?? response.text));
  return { output: text || refusal || text, usage, failure: { code, message } };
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
  if (status === 503) return statusFailure(response, mask, 'unavailable');
  return statusFailure(response, mask, status >= 500 && status !== 504 ? 'transport-error' : undefined);
}
