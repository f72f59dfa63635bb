// Sends a stream's requests as a series of small, short feeds. Proxies limit the size and the duration of
// a request, as nginx does to 1 MB and to 60 s between two reads, but not those of a response.
import { PassThrough } from 'node:stream';
import { toBinary } from '@bufbuild/protobuf';
import { type MultiplexRequest, MultiplexService } from '../../proto/gen/evalmesh/v1/multiplex_service_pb.js';
import type { GrpcChannel } from './grpc-channel.js';

const FEED_BYTES = 1_000_000;
const FEED_MS = 1000;
/** What gRPC and `FeedRequest` put around a part, at most. */
const FRAMING_BYTES = 16;
/** Behind a load balancer, most tries reach a process that does not have the stream. */
const MAX_TRIES = 200;

const { feed, multiplex } = MultiplexService.method;

interface Feed {
  requests: PassThrough;
  bytesLeft: number;
  /** Resolves when the service has read all of it, or when it has broken. */
  done: Promise<void>;
}

export class Feeder {
  #feed?: Feed;

  /** `onBroken` hears of a feed that may have lost a part of what it was given. */
  constructor(
    private readonly channel: GrpcChannel,
    private readonly streamId: string,
    private readonly signal: AbortSignal,
    private readonly onBroken: (error: unknown) => void,
  ) {}

  /** Whether a feed is open, or could be opened. It sends nothing of any call. */
  async reach(): Promise<boolean> {
    if (this.#feed?.requests.writable) return true;
    // Requests keep their order only if one feed ends before the next starts.
    await this.#feed?.done;
    this.#feed = undefined;
    for (let tries = 0; !this.#feed && tries < MAX_TRIES && !this.signal.aborted; tries++)
      this.#feed = await this.#open().catch(() => undefined);
    return this.#feed !== undefined && !this.signal.aborted;
  }

  /** Call it as soon as `reach` has succeeded. */
  async send(request: MultiplexRequest): Promise<void> {
    for (let rest: Uint8Array = toBinary(multiplex.input, request); rest.length > 0; ) {
      const open = this.#feed?.requests.writable || (await this.reach()) ? this.#feed : undefined;
      if (!open) throw new Error('the service took only a part of a request');
      const part = rest.subarray(0, open.bytesLeft);
      rest = rest.subarray(part.length);
      open.requests.write({ part, isLast: rest.length === 0 });
      open.bytesLeft -= part.length + FRAMING_BYTES;
      if (open.bytesLeft <= 0) open.requests.end();
    }
  }

  async #open(): Promise<Feed> {
    const requests = new PassThrough({ objectMode: true });
    requests.write({ streamId: this.streamId });
    try {
      const { messages } = await this.channel.stream(feed, requests, this.signal);
      if ((await messages.next()).done) throw new Error('the feed was not taken');
      const timer = setTimeout(() => requests.end(), FEED_MS).unref();
      const done = messages
        .next()
        .then(() => {}, this.onBroken)
        .finally(() => clearTimeout(timer));
      return { requests, bytesLeft: FEED_BYTES, done };
    } catch (error) {
      requests.end();
      throw error;
    }
  }
}
