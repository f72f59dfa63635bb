import {
  type MultiplexCall,
  type MultiplexReply,
  type MultiplexRequest,
  type MultiplexResponse,
  MultiplexService,
} from '../../proto/gen/evalmesh/v1/multiplex_service_pb.js';
import { letFlush, Outbox } from '../../proto/wire/outbox.js';
import { Roster } from '../../schemas/roster.js';
import { CallError } from './call-error.js';
import { type CallOptions, wireTimeout } from './channel.js';
import { fromGrpcError, type GrpcChannel } from './grpc-channel.js';

interface Pending {
  case: MultiplexCall['request']['case'];
  options: CallOptions;
  resolve(response: unknown): void;
  reject(error: CallError): void;
  isSent: boolean;
  unwatch?: () => void;
}

/** A signal costs as much as the rest of a call, so calls are watched only once they are this old. */
const WATCH_AFTER_MS = 50;
/** A deadline this near is watched from the start. */
const NEAR_DEADLINE_MS = 1000;

/** Many calls on one stream. Once the stream has ended, it takes no more. */
export class Multiplexer {
  readonly #pending = new Roster<number, Pending>();
  /** Calls, and the ids of calls to cancel. */
  readonly #outbox = new Outbox<MultiplexCall | number>();
  #lastCallId = 0;
  #watcher?: NodeJS.Timeout;
  #isEnded = false;

  /** Resolves once the service has opened its side, so a stream that fails to open has lost no call. */
  static async open(channel: GrpcChannel, signal: AbortSignal): Promise<Multiplexer> {
    const self = new Multiplexer();
    const giveUp = () => channel.close();
    signal.addEventListener('abort', giveUp);
    try {
      const { multiplex } = MultiplexService.method;
      const stream = await channel.transport.stream(
        multiplex,
        undefined,
        0,
        channel.headers,
        self.#requests(),
      );
      const responses = stream.message[Symbol.asyncIterator]();
      await responses.next();
      void self.#read(responses);
      return self;
    } catch (error) {
      self.#outbox.end();
      throw fromGrpcError(error);
    } finally {
      signal.removeEventListener('abort', giveUp);
    }
  }

  get isEnded(): boolean {
    return this.#isEnded;
  }

  call(request: MultiplexCall['request'], size: number, options: CallOptions, traceparent?: string) {
    return new Promise<unknown>((resolve, reject) => {
      if (this.#isEnded) throw new CallError('unavailable', 'the stream has ended');
      this.#lastCallId = (this.#lastCallId + 1) >>> 0;
      const callId = this.#lastCallId;
      const timeoutMs = wireTimeout(options.timeoutMs);
      const pending: Pending = {
        case: request.case,
        options,
        resolve,
        reject,
        isSent: false,
        unwatch: undefined,
      };
      this.#pending.add(callId, pending);
      this.#outbox.push(
        { $typeName: 'evalmesh.v1.MultiplexCall', callId, timeoutMs, request, traceparent },
        size,
      );
      if (timeoutMs !== undefined && timeoutMs < NEAR_DEADLINE_MS) this.#watch(callId, pending);
      else this.#watcher ??= setTimeout(() => this.#watchAll(), WATCH_AFTER_MS);
    });
  }

  #watchAll(): void {
    this.#watcher = undefined;
    this.#pending.forEach((pending, callId) => {
      if (!pending.unwatch) this.#watch(callId, pending);
    });
  }

  #watch(callId: number, pending: Pending): void {
    const { signal } = pending.options;
    const cancel = () => {
      this.#take(callId)?.reject(new CallError('cancelled', 'the call was cancelled'));
      if (pending.isSent) this.#outbox.push(callId, 4);
    };
    signal.addEventListener('abort', cancel);
    pending.unwatch = () => signal.removeEventListener('abort', cancel);
    if (signal.aborted) cancel();
  }

  #take(callId: number): Pending | undefined {
    const pending = this.#pending.take(callId);
    pending?.unwatch?.();
    return pending;
  }

  async *#requests(): AsyncGenerator<MultiplexRequest> {
    for await (const batch of this.#outbox) {
      const calls: MultiplexCall[] = [];
      const cancelledCallIds: number[] = [];
      for (const item of batch) {
        if (typeof item === 'number') {
          cancelledCallIds.push(item);
          continue;
        }
        const pending = this.#pending.get(item.callId);
        if (!pending) continue;
        pending.isSent = true;
        calls.push(item);
      }
      yield { $typeName: 'evalmesh.v1.MultiplexRequest', calls, cancelledCallIds };
    }
  }

  async #read(responses: AsyncIterator<MultiplexResponse>): Promise<void> {
    const unstarted = new CallError('unavailable', 'the stream ended before the call started');
    let lost = unstarted;
    try {
      for (let next = await responses.next(); !next.done; next = await responses.next()) {
        for (const reply of next.value.replies) this.#settle(reply);
        await letFlush();
      }
    } catch (error) {
      // Whatever the status says, the calls on a broken stream may have run.
      lost = new CallError('transport-error', fromGrpcError(error).message);
    }
    this.#isEnded = true;
    this.#outbox.end();
    clearTimeout(this.#watcher);
    this.#pending.forEach(({ isSent }, callId) => void this.#take(callId)?.reject(isSent ? lost : unstarted));
  }

  #settle({ callId, response }: MultiplexReply): void {
    const pending = this.#take(callId);
    if (pending?.case === response.case) pending?.resolve(response.value);
    else pending?.reject(new CallError('invalid-reply', 'the reply is of another kind than its call'));
  }
}
