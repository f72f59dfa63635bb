import { randomUUID } from 'node:crypto';
import { fromBinary } from '@bufbuild/protobuf';
import { Code, ConnectError } from '@connectrpc/connect';
import {
  type FeedRequest,
  type MultiplexRequest,
  MultiplexRequestSchema,
} from '../../proto/gen/evalmesh/v1/multiplex_service_pb.js';
import { assertFewFields } from '../../proto/wire/field-count.js';
import { BINARY_OPTIONS, formatSize } from '../../proto/wire/limits.js';

interface FedStream {
  take(request: MultiplexRequest): Promise<void>;
  fail(error: unknown): void;
  /** Of the request that is still arriving. */
  parts: Uint8Array[];
  size: number;
}

/** Puts together the requests that arrive through `Feed`, and hands each to its stream. */
export class Feeds {
  readonly #streams = new Map<string, FedStream>();

  constructor(private readonly maxRequestBytes: number) {}

  add(take: FedStream['take'], fail: FedStream['fail']): { streamId: string; remove(): void } {
    const streamId = randomUUID();
    this.#streams.set(streamId, { take, fail, parts: [], size: 0 });
    return { streamId, remove: () => this.#streams.delete(streamId) };
  }

  async *serve(requests: AsyncIterable<FeedRequest>): AsyncGenerator<object> {
    let stream: FedStream | undefined;
    for await (const request of requests) {
      if (stream) {
        await this.#append(stream, request).catch(stream.fail);
        continue;
      }
      stream = this.#streams.get(request.streamId);
      if (!stream) throw new ConnectError('this process has no such stream', Code.NotFound);
      yield {};
    }
  }

  async #append(stream: FedStream, { part, isLast }: FeedRequest): Promise<void> {
    stream.size += part.length;
    if (stream.size > this.maxRequestBytes)
      throw new ConnectError(
        `a request is larger than ${formatSize(this.maxRequestBytes)}`,
        Code.ResourceExhausted,
      );
    if (part.length > 0) stream.parts.push(part);
    if (!isLast) return;
    const parts = stream.parts.splice(0);
    const bytes = parts.length === 1 ? (parts[0] as Uint8Array) : Buffer.concat(parts);
    stream.size = 0;
    assertFewFields(bytes, MultiplexRequestSchema);
    await stream.take(fromBinary(MultiplexRequestSchema, bytes, BINARY_OPTIONS));
  }
}
