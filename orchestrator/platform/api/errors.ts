import { Code, ConnectError, type Interceptor } from '@connectrpc/connect';
import { ErrorInfoSchema } from '../../../proto/gen/evalmesh/v1/error_pb.js';
import { EvalmeshError, InputError } from '../../../schemas/errors.js';

const CODES: Record<string, Code> = {
  UNAUTHENTICATED: Code.Unauthenticated,
  PERMISSION_DENIED: Code.PermissionDenied,
  KEY_NOT_FOUND: Code.NotFound,
  RUN_ID_TAKEN: Code.AlreadyExists,
  LIMIT_EXCEEDED: Code.ResourceExhausted,
  RATE_LIMITED: Code.ResourceExhausted,
  QUOTA_EXCEEDED: Code.ResourceExhausted,
  STORE_FULL: Code.ResourceExhausted,
  STORE_UNAVAILABLE: Code.Unavailable,
  STORE_CORRUPT: Code.DataLoss,
};

type OnError = (error: unknown) => void;

/** Anything that is not ours reaches the caller as a bare internal error, since its text could hold gold. */
export function toApiError(error: unknown, signal: AbortSignal, onUnexpected: OnError): ConnectError {
  if (error instanceof ConnectError) return error;
  if (error instanceof EvalmeshError) return toConnectError(error);
  if (signal.aborted) return new ConnectError('the call was cancelled', Code.Canceled);
  onUnexpected(error);
  return new ConnectError('internal error', Code.Internal);
}

export function translateErrors(onUnexpected: OnError): Interceptor {
  async function* guard<T>(messages: AsyncIterable<T>, signal: AbortSignal): AsyncGenerator<T> {
    try {
      yield* messages;
    } catch (error) {
      throw toApiError(error, signal, onUnexpected);
    }
  }
  return (next) => async (request) => {
    try {
      const response = await next(request);
      return response.stream ? { ...response, message: guard(response.message, request.signal) } : response;
    } catch (error) {
      throw toApiError(error, request.signal, onUnexpected);
    }
  };
}

export function toConnectError(error: EvalmeshError): ConnectError {
  const { code, message } = error;
  const issues = error instanceof InputError ? error.issues : undefined;
  const status =
    CODES[code] ??
    (issues ? Code.InvalidArgument : code.endsWith('_NOT_FOUND') ? Code.NotFound : Code.FailedPrecondition);
  const value = { code, issuesJson: issues && JSON.stringify(issues) };
  return new ConnectError(`${code}: ${message}`, status, { 'evalmesh-error-code': code }, [
    { desc: ErrorInfoSchema, value },
  ]);
}
