import type { DescMessage, DescMethodUnary, MessageShape } from '@bufbuild/protobuf';

export interface CallOptions {
  readonly signal: AbortSignal;
  timeoutMs?: number;
  /** Says that the time so far went to connecting or uploading, and is not the service's latency. */
  restartClock?(): void;
}

/** Unary calls to one endpoint, in one protocol. */
export interface Channel {
  readonly protocol: 'connect' | 'grpc';
  /** Rejects only with a `CallError`. */
  unary<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageShape<I>,
    options: CallOptions,
    traceparent?: string,
  ): Promise<MessageShape<O>>;
  /** For a channel that cannot otherwise tell a slow call from a lost connection. */
  askForHeartbeats?(): void;
  close(): void;
}

/** gRPC's header holds eight digits. The Core still enforces a longer deadline, by cancelling. */
export function wireTimeout(timeoutMs: number | undefined): number | undefined {
  return timeoutMs === undefined || timeoutMs >= 1e8 - 1 ? undefined : Math.max(1, Math.ceil(timeoutMs));
}

const TIMER_STEPS = 4;

/**
 * A time limit of our own. After a stall, timers fire before sockets are read. So it runs in steps, of which
 * a stall uses up one, and reads the sockets once more before it aborts.
 */
export function within(timeoutMs: number): CallOptions {
  const controller = new AbortController();
  let steps = 0;
  const timer = setInterval(() => {
    if (++steps < TIMER_STEPS) return;
    clearInterval(timer);
    setImmediate(() => controller.abort());
  }, timeoutMs / TIMER_STEPS).unref();
  return { signal: controller.signal };
}
