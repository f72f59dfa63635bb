import { Code, ConnectError, createContextKey, type Interceptor } from '@connectrpc/connect';

/** What the log and the metrics learn of a call. Nothing in it comes from the request's body. */
export interface CallRecord {
  /** Absent for what needs no key. */
  rpc?: string;
  tenant?: string;
  actor?: string;
  /** `OK`, or an error's code. */
  code: string;
  durationMs: number;
}

export const recordKey = createContextKey<CallRecord | undefined>(undefined);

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
