// Connect's JSON over HTTP/1.1, on Node's own client: only there can we see whether a request left.
import { isUtf8 } from 'node:buffer';
import * as http from 'node:http';
import * as https from 'node:https';
import { Readable } from 'node:stream';
import { urlToHttpOptions } from 'node:url';
import { fromJson, toJsonString } from '@bufbuild/protobuf';
import { Code } from '@connectrpc/connect';
import { codeFromHttpStatus, codeFromString } from '@connectrpc/connect/protocol-connect';
import { HEARTBEAT_HEADER, HEARTBEAT_PATH } from '../../proto/wire/heartbeat.js';
import { formatSize, MAX_MESSAGE_BYTES } from '../../proto/wire/limits.js';
import { letFlush } from '../../proto/wire/outbox.js';
import { isObject, type Json, tryParseJson } from '../../schemas/json.js';
import { hasTooManyValues, TOO_MANY_VALUES } from '../../schemas/value-count.js';
import { CallError, fromStatus } from './call-error.js';
import { type Channel, wireTimeout, within } from './channel.js';
import type { Credentials } from './credentials.js';
import { LoopbackAgent } from './loopback-agent.js';
import { SILENT, TCP_KEEP_ALIVE_MS, WITNESS_TIMEOUT_MS, watchSilence } from './silence.js';

/**
 * A request on a socket that the server is just closing looks like a crash mid-call, and must not be
 * sent twice. So idle sockets are dropped sooner than any common server drops them.
 */
const IDLE_SOCKET_MS = 1000;

/** A larger request is written in parts, so that a slow upload shows its progress. */
const PART_BYTES = 2 ** 18;

const LOOPBACK = /^(localhost|127\.[\d.]+|::1)$/;

const utf8 = new TextDecoder();

export function createJsonChannel(url: string, { headers, tls }: Credentials): Channel {
  const { protocol, hostname, port, path } = urlToHttpOptions(new URL(url));
  const prefix = path === '/' ? '' : path;
  const keepAlive = {
    keepAlive: true,
    keepAliveMsecs: TCP_KEEP_ALIVE_MS,
    timeout: IDLE_SOCKET_MS,
    maxFreeSockets: 4096,
  };
  const agent =
    protocol === 'https:'
      ? new https.Agent({ ...keepAlive, ...tls, ALPNProtocols: ['http/1.1'] })
      : new (LOOPBACK.test(hostname ?? '') ? LoopbackAgent : http.Agent)(keepAlive);
  const origin = { protocol, hostname, port };

  let wantsHeartbeats = false;
  let witness: Promise<boolean> | undefined;
  const isSoleSilence = () => {
    witness ??= askWitness({ ...origin, ...tls, headers, path: prefix + HEARTBEAT_PATH }).finally(
      () => (witness = undefined),
    );
    return witness;
  };

  return {
    protocol: 'connect',
    askForHeartbeats() {
      wantsHeartbeats = true;
    },
    async unary(method, request, { signal, timeoutMs }, traceparent) {
      const body = toJsonString(method.input, request, { alwaysEmitImplicit: true });
      const deadline = wireTimeout(timeoutMs);
      const options = {
        ...origin,
        agent,
        method: 'POST',
        path: `${prefix}/${method.parent.typeName}/${method.name}`,
        headers: {
          ...headers,
          'Content-Type': 'application/json',
          'Content-Length': Buffer.byteLength(body),
          'Accept-Encoding': 'identity',
          'Connect-Protocol-Version': '1',
          ...(deadline && { 'Connect-Timeout-Ms': deadline }),
          ...(traceparent && { traceparent }),
          ...(wantsHeartbeats && { [HEARTBEAT_HEADER]: '1' }),
        },
      };
      const { response, content } = await post(
        body,
        signal,
        options,
        wantsHeartbeats ? isSoleSilence : undefined,
      );
      const reply = parseBody(content);
      // The first heartbeat has sent the status 200, whatever came of the call.
      const isLateError = response.headers[HEARTBEAT_HEADER] && isObject(reply) && reply.code;
      if (response.statusCode !== 200 || isLateError) throw toCallError(response, reply);
      if (!isObject(reply)) throw new CallError('invalid-reply', 'the reply is not a JSON object in UTF-8');
      // Other unknown fields may be a later version's, but beside this one an output must not be scored.
      if (reply.error)
        throw new CallError('invalid-reply', 'the reply has "error"; report trouble as "failure"');
      // A judge's verdict is text, but as an object it means the same.
      if (isObject(reply.output)) reply.output = JSON.stringify(reply.output);
      // A bad measure is no reason to lose an answer that was paid for.
      if (!Number.isFinite(reply.durationMs)) delete reply.durationMs;
      try {
        return fromJson(method.output, reply, { ignoreUnknownFields: true });
      } catch (error) {
        throw new CallError('invalid-reply', (error as Error).message.toWellFormed());
      }
    },
    close: () => agent.destroy(),
  };
}

function post(
  body: string,
  signal: AbortSignal,
  options: http.RequestOptions,
  isSoleSilence?: () => Promise<boolean>,
) {
  return new Promise<{ response: http.IncomingMessage; content: Buffer }>((resolve, reject) => {
    if (signal.aborted) throw new CallError('cancelled', 'the call was cancelled');
    const request = http.request(options);
    let isConnected = false;
    const fail = (error: CallError) => {
      reject(error);
      request.destroy();
    };
    const cancel = () => fail(new CallError('cancelled', 'the call was cancelled'));
    const lose = ({ code, message }: NodeJS.ErrnoException) =>
      fail(
        isConnected
          ? new CallError('transport-error', `the connection was lost during the call (${code ?? message})`)
          : new CallError('unavailable', `cannot connect (${code ?? message})`),
      );

    signal.addEventListener('abort', cancel);
    request.on('close', () => signal.removeEventListener('abort', cancel)).on('error', lose);
    const send = () => {
      isConnected = true;
      const { socket } = request;
      if (request.destroyed || !socket) return;
      if (!request.reusedSocket) socket.setKeepAlive(true, TCP_KEEP_ALIVE_MS);
      if (body.length <= PART_BYTES) request.end(body);
      else Readable.from(partsOf(Buffer.from(body))).pipe(request);
      if (!isSoleSilence) return;
      const progress = () => socket.bytesRead + socket.bytesWritten;
      request.on('close', watchSilence({ progress, isSoleSilence, onSilent: () => lose(new Error(SILENT)) }));
    };
    request.on('socket', (socket) => {
      if (socket.pending) socket.once(options.protocol === 'https:' ? 'secureConnect' : 'connect', send);
      // The server may have closed it while we were stalled, which only reading it shows.
      else if (request.reusedSocket) letFlush().then(send);
      else send();
    });
    request.on('upgrade', () => fail(new CallError('rpc-error', 'the service switched protocols')));
    request.on('response', (response) => {
      const chunks: Buffer[] = [];
      let size = 0;
      response.on('error', lose).on('end', () => resolve({ response, content: Buffer.concat(chunks) }));
      response.on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size <= MAX_MESSAGE_BYTES) chunks.push(chunk);
        else fail(new CallError('reply-too-large', `the reply is over ${formatSize(MAX_MESSAGE_BYTES)}`));
      });
    });
  });
}

function* partsOf(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += PART_BYTES) yield bytes.subarray(at, at + PART_BYTES);
}

/** A heartbeat on a new connection shows that the service sends them, and that no proxy holds them back. */
function askWitness(options: https.RequestOptions): Promise<boolean> {
  return new Promise((resolve) => {
    const request = (options.protocol === 'https:' ? https : http).get({ ...options, agent: false });
    const { signal } = within(WITNESS_TIMEOUT_MS);
    const answer = (isSole: boolean) => {
      resolve(isSole);
      request.destroy();
    };
    signal.addEventListener('abort', () => answer(request.socket?.connecting ?? true));
    request.on('error', () => answer(false));
    request.on('response', (response) => {
      response.on('error', () => {}).once('data', () => answer(HEARTBEAT_HEADER in response.headers));
    });
  });
}

function parseBody(content: Buffer): Json | undefined {
  if (!isUtf8(content)) return undefined;
  const text = utf8.decode(content);
  if (hasTooManyValues(text)) throw new CallError('reply-too-large', `the reply ${TOO_MANY_VALUES}`);
  return tryParseJson(text, JSON.parse);
}

function toCallError({ statusCode = 0, headers }: http.IncomingMessage, reply: Json | undefined): CallError {
  if (statusCode >= 300 && statusCode < 400)
    return new CallError('rpc-error', `the service redirects (HTTP ${statusCode}); give its final URL`);
  const { code, message } = isObject(reply) ? reply : {};
  const named = typeof code === 'string' ? codeFromString(code) : undefined;
  const retryAfter = headers['retry-after'];
  // Connect sends every `resource_exhausted` as 429, also for a call that ran, so then the words must decide.
  if (named === Code.ResourceExhausted && typeof message === 'string' && statusCode === 429)
    return fromStatus(named, message, { retryAfter });
  const detail = typeof message === 'string' ? message : `HTTP ${statusCode}`;
  return fromStatus(named ?? codeFromHttpStatus(statusCode), detail, { httpStatus: statusCode, retryAfter });
}
