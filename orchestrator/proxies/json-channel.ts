// Connect's JSON over HTTP/1.1, on Node's own client: only there can we see whether a request left.
import * as http from 'node:http';
import * as https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { fromJson, toJsonString } from '@bufbuild/protobuf';
import { Code } from '@connectrpc/connect';
import { codeFromHttpStatus, codeFromString } from '@connectrpc/connect/protocol-connect';
import { formatSize, MAX_MESSAGE_BYTES } from '../../proto/wire/limits.js';
import { letFlush } from '../../proto/wire/outbox.js';
import { isObject, type Json } from '../../schemas/json.js';
import { CallError, fromStatus } from './call-error.js';
import { type Channel, wireTimeout } from './channel.js';
import type { Credentials } from './credentials.js';
import { LoopbackAgent } from './loopback-agent.js';

/**
 * A request on a socket that the server is just closing looks like a crash mid-call, and must not be
 * sent twice. So idle sockets are dropped sooner than any common server drops them.
 */
const IDLE_SOCKET_MS = 1000;

const LOOPBACK = /^(localhost|127\.[\d.]+|::1)$/;

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function createJsonChannel(url: string, { headers, tls }: Credentials): Channel {
  const { protocol, hostname, port, path } = urlToHttpOptions(new URL(url));
  const prefix = path === '/' ? '' : path;
  const keepAlive = { keepAlive: true, timeout: IDLE_SOCKET_MS, maxFreeSockets: 4096 };
  const agent =
    protocol === 'https:'
      ? new https.Agent({ ...keepAlive, ...tls, ALPNProtocols: ['http/1.1'] })
      : new (LOOPBACK.test(hostname ?? '') ? LoopbackAgent : http.Agent)(keepAlive);

  return {
    protocol: 'connect',
    async unary(method, request, { signal, timeoutMs }, traceparent) {
      const body = toJsonString(method.input, request, { alwaysEmitImplicit: true });
      const deadline = wireTimeout(timeoutMs);
      const { response, content } = await post(body, signal, {
        agent,
        protocol,
        hostname,
        port,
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
        },
      });
      const reply = parseBody(content);
      if (response.statusCode !== 200) throw toCallError(response, reply);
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

function post(body: string, signal: AbortSignal, options: http.RequestOptions) {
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
      if (!request.destroyed) request.end(body);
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

function parseBody(content: Buffer): Json | undefined {
  try {
    return JSON.parse(utf8.decode(content));
  } catch {
    return undefined;
  }
}

function toCallError({ statusCode = 0, headers }: http.IncomingMessage, reply: Json | undefined): CallError {
  if (statusCode >= 300 && statusCode < 400)
    return new CallError('rpc-error', `the service redirects (HTTP ${statusCode}); give its final URL`);
  if (statusCode === 413) return new CallError('request-too-large', 'the service answered HTTP 413');
  const { code, message } = isObject(reply) ? reply : {};
  const byStatus = { 429: Code.ResourceExhausted, 501: Code.Unimplemented }[statusCode];
  return fromStatus(
    byStatus ??
      (typeof code === 'string' ? codeFromString(code) : undefined) ??
      codeFromHttpStatus(statusCode),
    typeof message === 'string' ? message : `HTTP ${statusCode}`,
    headers['retry-after'],
  );
}
