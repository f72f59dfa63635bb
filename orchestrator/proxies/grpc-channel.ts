import * as net from 'node:net';
import * as tls from 'node:tls';
import { Code, ConnectError, type Transport } from '@connectrpc/connect';
import { createGrpcTransport, Http2SessionManager } from '@connectrpc/connect-node';
import { formatSize, HTTP2_OPTIONS, MAX_MESSAGE_BYTES } from '../../proto/wire/limits.js';
import { CallError, fromStatus } from './call-error.js';
import { type Channel, wireTimeout } from './channel.js';
import type { Credentials } from './credentials.js';

export interface GrpcChannel extends Channel {
  readonly transport: Transport;
  readonly headers: Credentials['headers'];
}

const NO_SECOND_CONNECTION = 'the connection has closed';
const KEEP_ALIVE_MS = 30_000;

/** One HTTP/2 connection. It never reconnects, since another service might answer then. */
export function createGrpcChannel(url: string, { headers, tls: secrets }: Credentials): GrpcChannel {
  let hasConnected = false;
  const createConnection = ({ protocol, hostname, port }: URL) => {
    if (hasConnected) throw new ConnectError(NO_SECOND_CONNECTION, Code.Unavailable);
    hasConnected = true;
    const host = hostname.replace(/^\[|\]$/g, '');
    const servername = net.isIP(host) ? undefined : host;
    const socket =
      protocol === 'https:'
        ? tls.connect({ ...secrets, host, port: Number(port || 443), servername, ALPNProtocols: ['h2'] })
        : net.connect({ host, port: Number(port || 80) });
    // TCP's probes, because gRPC servers hang up on clients that ping.
    return socket.setKeepAlive(true, KEEP_ALIVE_MS);
  };
  const sessionManager = new Http2SessionManager(url, {}, { ...HTTP2_OPTIONS, createConnection });
  const transport = createGrpcTransport({
    baseUrl: url,
    sessionManager,
    readMaxBytes: MAX_MESSAGE_BYTES,
    acceptCompression: [],
  });
  return {
    protocol: 'grpc',
    transport,
    headers,
    async unary(method, request, { signal, timeoutMs }, traceparent) {
      const deadline = wireTimeout(timeoutMs);
      // Given the deadline, the transport would start a timer, which after a stall beats a reply that has come.
      const header = {
        ...headers,
        ...(deadline && { 'grpc-timeout': `${deadline}m` }),
        ...(traceparent && { traceparent }),
      };
      try {
        return (await transport.unary(method, signal, undefined, header, request)).message;
      } catch (error) {
        throw signal.aborted ? new CallError('cancelled', 'the call was cancelled') : fromGrpcError(error);
      }
    },
    close: () => sessionManager.abort(),
  };
}

export function fromGrpcError(error: unknown): CallError {
  const { code, rawMessage, isWireError, metadata } = ConnectError.from(error);
  if (isWireError || /^HTTP \d+$/.test(rawMessage)) {
    const status = rawMessage === 'HTTP 429' ? Code.ResourceExhausted : code;
    return fromStatus(status, rawMessage, metadata.get('retry-after'));
  }
  if (rawMessage === NO_SECOND_CONNECTION || rawMessage.includes('REFUSED_STREAM'))
    return new CallError('unavailable', rawMessage);
  if (code === Code.DeadlineExceeded) return new CallError('timeout', rawMessage);
  if (rawMessage.includes('readMaxBytes'))
    return new CallError('reply-too-large', `the reply is over ${formatSize(MAX_MESSAGE_BYTES)}`);
  if (rawMessage.startsWith('parse binary')) return new CallError('invalid-reply', rawMessage);
  return new CallError('transport-error', `the connection was lost during the call (${rawMessage})`);
}
