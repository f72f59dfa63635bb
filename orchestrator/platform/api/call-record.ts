import { Code, ConnectError, createContextKey, type Interceptor } from '@connectrpc/connect';
import type { ApiCall } from '../operations/monitor.js';

export const recordKey = createContextKey<ApiCall | undefined>(undefined);

export function codeOf(error: unknown): string {
  const { metadata, code } = ConnectError.from(error);
  return metadata.get('evalmesh-error-code') ?? Code[code].replace(/\B[A-Z]/g, '_$&').toUpperCase();
}

export const recordOutcome: Interceptor = (next) => async (request) => {
  const record = request.contextValues.get(recordKey) ?? { code: '' };
  const fail = (error: unknown): never => {
    record.code = codeOf(error);
    throw error;
  };
  async function* toEnd<T>(messages: AsyncIterable<T>): AsyncGenerator<T> {
    try {
      yield* messages;
      record.code = 'OK';
    } catch (error) {
      fail(error);
    }
  }
  // It stands if the client leaves before the end.
  record.code = 'CANCELED';
  const response = await next(request).catch(fail);
  if (response.stream) return { ...response, message: toEnd(response.message) };
  record.code = 'OK';
  return response;
};
