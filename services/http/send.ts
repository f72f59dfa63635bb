// One HTTP exchange, and its failures in our terms. It never retries and follows no redirect.
import { isUtf8 } from 'node:buffer';
import type { IncomingHttpHeaders } from 'node:http';
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import type { Failure } from '../../schemas/calls.js';
import { digestJson } from '../../schemas/json.js';
import type { Mask } from '../common/mask.js';

export const MAX_RESPONSE_BYTES = 4 * 1024 * 1024;
const MAX_WAIT_MS = 3_600_000;

// The call's signal is the only deadline.
const LIMITS = { headersTimeout: 0, bodyTimeout: 0, maxResponseSize: MAX_RESPONSE_BYTES };
const direct = new Agent(LIMITS);
let proxied: Dispatcher | undefined;

const LOOPBACK = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/;

/** Follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY, except that a proxy's loopback is not ours. */
function agentFor(origin: string): Dispatcher {
  if (LOOPBACK.test(origin)) return direct;
  proxied ??= new EnvHttpProxyAgent(LIMITS);
  return proxied;
}

const utf8 = new TextDecoder();

const NEVER_CONNECTED = ['ECONNREFUSED', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

/** Envoy and Varnish also answer 503 for a request that the server behind them had taken. */
const LOST_ON_THE_WAY =
  /reset reason: (connection termination|remote reset|local reset|protocol error)|first byte timeout/i;

/** The origins that have answered. One of them that takes no connection is restarting, and is no wrong address. */
const reached = new Set<string>();

export interface Response {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

export async function send(
  request: Dispatcher.RequestOptions & { signal: AbortSignal },
  mask: Mask,
): Promise<Response | { failure: Failure }> {
  try {
    const { statusCode, headers, body } = await agentFor(String(request.origin)).request(request);
    reached.add(String(request.origin));
    const bytes = await body.bytes();
    const response = { status: statusCode, headers, text: utf8.decode(bytes) };
    if (isUtf8(bytes) || !isSuccess(response)) return response;
    return {
      failure: { code: 'response-invalid', message: 'The response is not UTF-8; have it sent as that.' },
    };
  } catch (error) {
    request.signal.throwIfAborted();
    const { code = '', message } = error as NodeJS.ErrnoException;
    if (code === 'UND_ERR_RES_EXCEEDED_MAX_SIZE')
      return { failure: { code: 'response-too-large', message: 'The response is over 4 MiB.' } };
    const failure = { code: 'transport-error', message: mask(`${code} ${message}`.trim()) };
    if (!NEVER_CONNECTED.includes(code)) return { failure };
    const outage = reached.has(String(request.origin)) && { retryAfterMs: 0 };
    return { failure: { ...failure, code: 'unavailable', ...outage } };
  }
}

/** The capabilities of a service that passes its calls to `origin`. The digest keeps the address out of plans. */
export const queuesAt = (origin: string) => ({ mayQueue: true, queueId: digestJson(origin).slice(-16) });

/** Not 202, 204 or 206, whose bodies are no finished answer. */
export function isSuccess({ status }: Response): boolean {
  return status === 200 || status === 201 || status === 203;
}

/** The failure of a response that is not a success. `code` is for callers that know their API better. */
export function statusFailure({ status, headers, text }: Response, mask: Mask, code?: string): Failure {
  const retryAfterMs = readWaitMs(headers, text);
  const detail =
    status >= 300 && status < 400
      ? `redirects are not followed; use ${headers.location ?? 'the final URL'}`
      : text;
  return {
    code: code ?? statusCode(status, text, retryAfterMs !== undefined),
    message: mask(`HTTP ${status}: ${detail}`),
    ...(retryAfterMs !== undefined && { retryAfterMs }),
  };
}

/** As `statusFailure`, for a model's provider, whose server errors say nothing of the system under test. */
export function providerFailure(response: Response, mask: Mask): Failure {
  const { status } = response;
  if (status === 503 && !LOST_ON_THE_WAY.test(response.text))
    return { retryAfterMs: 0, ...statusFailure(response, mask, 'unavailable') };
  return statusFailure(response, mask, status >= 500 && status !== 504 ? 'provider-error' : undefined);
}

function statusCode(status: number, text: string, saysWhenToReturn: boolean): string {
  // One request that is over the limit for a whole minute's tokens, which no wait can help.
  if (status === 429) return /request too large/i.test(text) ? 'request-too-large' : 'rate-limited';
  // A bare 503 may be a proxy reporting that this very input crashed the system, which must count against it.
  if (status === 503 && saysWhenToReturn) return 'unavailable';
  if (status === 408 || status === 504) return 'timeout';
  if (status === 502 || status === 503) return 'transport-error';
  return `http-${status}`;
}

function readWaitMs(headers: IncomingHttpHeaders, text: string): number | undefined {
  const milliseconds = String(headers['retry-after-ms']);
  const after = String(headers['retry-after']);
  const decimal = /^\d+(\.\d+)?$/;
  // Google says it only in the body.
  let waitMs = Number(/"retryDelay"\s*:\s*"([\d.]+)s"/.exec(text)?.[1]) * 1000;
  if (decimal.test(milliseconds)) waitMs = Number(milliseconds);
  else if (decimal.test(after)) waitMs = Number(after) * 1000;
  else if (after.endsWith('GMT')) waitMs = Math.max(0, Date.parse(after) - Date.now());
  return Number.isNaN(waitMs) ? undefined : Math.min(Math.ceil(waitMs), MAX_WAIT_MS);
}

/** Whether a header would reach the server exactly as written. */
export function isHeaderValue(value: string): boolean {
  return /^[\x20-\x7e]*$/.test(value);
}
