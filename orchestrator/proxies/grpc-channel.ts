import {
  create,
  type DescMessage,
  type DescMethod,
  type DescMethodStreaming,
  type MessageInitShape,
  type MessageShape,
} from '@bufbuild/protobuf';
import { Code, ConnectError } from '@connectrpc/connect';
import { createTransport } from '@connectrpc/connect/protocol-grpc';
import { createNodeHttpClient } from '@connectrpc/connect-node';
import { Health } from '../../proto/gen/grpc/health/v1/health_pb.js';
import { assertFewFields, checkMessages, TOO_MANY_FIELDS } from '../../proto/wire/field-count.js';
import { BINARY_OPTIONS, formatSize, MAX_MESSAGE_BYTES } from '../../proto/wire/limits.js';
import { CallError, fromStatus } from './call-error.js';
import { type Channel, wireTimeout, within } from './channel.js';
import type { Credentials } from './credentials.js';
import { Http2Link, NO_SECOND_CONNECTION } from './http2-link.js';
import { WITNESS_TIMEOUT_MS } from './silence.js';

export interface GrpcChannel extends Channel {
  stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodStreaming<I, O>,
    requests: AsyncIterable<MessageInitShape<I>>,
    signal: AbortSignal,
  ): Promise<{ header: Headers; messages: AsyncIterator<MessageShape<O>>; bytesRead(): number }>;
  /** See `SilenceOptions`. */
  isSoleSilence(): Promise<boolean>;
  readonly link: Http2Link;
}

/** By default it never reconnects, since another service might answer then. */
export function createGrpcChannel(
  url: string,
  credentials: Credentials,
  { mayReconnect = false } = {},
): GrpcChannel {
  const { headers } = credentials;
  const isSoleSilence = async () => {
    const witness = createGrpcChannel(url, credentials);
    const { check } = Health.method;
    const options = within(WITNESS_TIMEOUT_MS);
    // An error is an answer too.
    await witness.unary(check, create(check.input), options).catch(() => {});
    witness.close();
    return !(options.signal.aborted && witness.link.hasConnected);
  };
  const link = new Http2Link(url, { secrets: credentials.tls, mayReconnect, isSoleSilence });
  const send = createNodeHttpClient({ httpVersion: '2', sessionProvider: () => link });
  const transportFor = ({ output }: DescMethod, onBytes?: (count: number) => void) =>
    createTransport({
      baseUrl: url,
      async httpClient(request) {
        const response = await send(request);
        return {
          ...response,
          body: checkMessages(response.body, (message) => assertFewFields(message, output), {
            maxBytes: MAX_MESSAGE_BYTES,
            onBytes,
          }),
        };
      },
      useBinaryFormat: true,
      binaryOptions: BINARY_OPTIONS,
      interceptors: [],
      acceptCompression: [],
      sendCompression: null,
      compressMinBytes: 0,
      readMaxBytes: MAX_MESSAGE_BYTES,
      writeMaxBytes: 2 ** 32 - 1,
    });

  return {
    protocol: 'grpc',
    async unary(method, request, { signal, timeoutMs }, traceparent) {
      const deadline = wireTimeout(timeoutMs);
      // Given the deadline, the transport would start a timer, which after a stall beats a reply that has come.
      const header = {
        ...headers,
        ...(deadline && { 'grpc-timeout': `${deadline}m` }),
        ...(traceparent && { traceparent }),
      };
      try {
        return (await transportFor(method).unary(method, signal, undefined, header, request)).message;
      } catch (error) {
        throw signal.aborted ? new CallError('cancelled', 'the call was cancelled') : fromGrpcError(error);
      }
    },
    async stream(method, requests, signal) {
      let bytesRead = 0;
      const transport = transportFor(method, (count) => (bytesRead += count));
      const { header, message } = await transport.stream(method, signal, 0, headers, requests);
      return { header, messages: message[Symbol.asyncIterator](), bytesRead: () => bytesRead };
    },
    isSoleSilence,
    link,
    close: () => link.close(),
  };
}

export function fromGrpcError(error: unknown): CallError {
  const { code, rawMessage, isWireError, metadata } = ConnectError.from(error);
  const httpStatus = isWireError ? undefined : rawMessage.match(/^HTTP (\d+)$/)?.[1];
  if (isWireError || httpStatus)
    return fromStatus(code, rawMessage, {
      httpStatus: Number(httpStatus),
      retryAfter: metadata.get('retry-after'),
    });
  if (rawMessage === NO_SECOND_CONNECTION || rawMessage.includes('REFUSED_STREAM'))
    return new CallError('unavailable', rawMessage);
  if (code === Code.DeadlineExceeded) return new CallError('timeout', rawMessage);
  if (rawMessage.includes('readMaxBytes'))
    return new CallError('reply-too-large', `the reply is over ${formatSize(MAX_MESSAGE_BYTES)}`);
  if (rawMessage === TOO_MANY_FIELDS) return new CallError('reply-too-large', rawMessage);
  if (rawMessage.startsWith('parse binary')) return new CallError('invalid-reply', rawMessage);
  return new CallError('transport-error', `the connection was lost during the call (${rawMessage})`);
}
