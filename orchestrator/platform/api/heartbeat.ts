import type { HandlerContext } from '@connectrpc/connect';
import { HEARTBEAT_MS } from '../../../proto/wire/heartbeat.js';

/** Tells nginx to pass each message on at once. */
export function passUnbuffered({ responseHeader }: HandlerContext): void {
  responseHeader.set('x-accel-buffering', 'no');
}

/**
 * Fills each pause of a stream with what `beat` gives, which is told the latest message. Proxies and NATs
 * end a stream that says nothing for long, as nginx does after 60 s.
 */
export async function* withHeartbeats<T>(
  messages: AsyncIterable<T>,
  beat: (latest: T | undefined) => T | undefined,
): AsyncGenerator<T> {
  const source = messages[Symbol.asyncIterator]();
  let latest: T | undefined;
  let wake = () => {};
  const timer = setInterval(() => wake(), HEARTBEAT_MS).unref();
  try {
    for (;;) {
      const next = source.next();
      let isReady = false;
      const markReady = () => {
        isReady = true;
        wake();
      };
      // A race for each beat would pile handlers up on a promise that may wait for days.
      next.then(markReady, markReady);
      timer.refresh();
      while (!isReady) {
        await new Promise<void>((resolve) => (wake = resolve));
        const filler = isReady ? undefined : beat(latest);
        if (filler) yield filler;
      }
      const result = await next;
      if (result.done) return;
      latest = result.value;
      yield latest;
    }
  } finally {
    clearInterval(timer);
    // It may be waiting for the call's signal, which aborts only after this has returned.
    source.return?.().catch(() => {});
  }
}
