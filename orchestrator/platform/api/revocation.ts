import type { Interceptor } from '@connectrpc/connect';
import { EvalmeshError } from '../../../schemas/errors.js';
import { principalKey } from './caller.js';
import { toConnectError } from './errors.js';

const RECHECK_MS = 2000;

/** A stream can outlive its key, so the key is checked again for as long as the stream is open. */
export function endRevokedStreams(identify: (headers: Headers) => Promise<unknown>): Interceptor {
  return (next) => async (request) => {
    if (!request.stream || !request.contextValues.get(principalKey)) return next(request);
    const revoked = new AbortController();
    const timer = setTimeout(async () => {
      try {
        await identify(request.header);
        if (!request.signal.aborted) timer.refresh();
      } catch (error) {
        revoked.abort(error instanceof EvalmeshError ? toConnectError(error) : error);
      }
    }, RECHECK_MS);
    // The signal aborts at the end of every call.
    request.signal.addEventListener('abort', () => {
      clearTimeout(timer);
      revoked.abort(request.signal.reason);
    });
    if (request.signal.aborted) revoked.abort(request.signal.reason);

    const { signal } = revoked;
    async function* whileAdmitted<T>(messages: AsyncIterable<T>): AsyncGenerator<T> {
      for await (const message of messages) {
        signal.throwIfAborted();
        yield message;
      }
    }
    const response = await next({ ...request, signal, message: whileAdmitted(request.message) });
    return response.stream ? { ...response, message: whileAdmitted(response.message) } : response;
  };
}
