import { Code } from '@connectrpc/connect';
import { codeToString } from '@connectrpc/connect/protocol-connect';
import type { Failure } from '../../schemas/calls.js';

export type CallErrorCode =
  // The call certainly did not start.
  | 'unavailable'
  | 'rate-limited'
  | 'unauthenticated'
  | 'endpoint-not-allowed'
  | 'unimplemented'
  | 'request-too-large'
  | 'resource-unavailable'
  // It may have.
  | 'transport-error'
  | 'rpc-error'
  | 'invalid-reply'
  | 'reply-too-large'
  | 'timeout'
  | 'cancelled';

/** A call that got no reply from a handler. Proxies return it as a failure, and never throw it. */
export class CallError extends Error {
  constructor(
    readonly code: CallErrorCode,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }

  get failure(): Failure {
    const { code, message, retryAfterMs } = this;
    return retryAfterMs === undefined ? { code, message } : { code, message, retryAfterMs };
  }
}

const OVER_A_SIZE = /larger than|too (large|big)|(message|max\w*) (size|length)/i;
const OVER_A_RATE =
  /\brate[ _-]?limit|too many (requests|calls)|slow down|throttl|concurren|overloaded|\bbusy/i;

/**
 * An error that the other side sent. Its `unavailable` is no proof that the call did not start,
 * since a gateway says the same of a backend that died mid-call.
 */
export function fromStatus(
  status: Code,
  detail: string,
  { httpStatus, retryAfter }: { httpStatus?: number; retryAfter?: string | null },
): CallError {
  if (httpStatus === 413)
    return new CallError('request-too-large', 'the service, or a proxy before it, answered HTTP 413');
  const code = httpStatus === 429 ? Code.ResourceExhausted : httpStatus === 501 ? Code.Unimplemented : status;
  const message = `the service answered ${codeToString(code)}: ${detail.slice(0, 300).toWellFormed()}`;
  switch (code) {
    case Code.ResourceExhausted:
      // gRPC also gives this code to a call that has run, when its reply is too large or memory runs out.
      // So the call goes again for free only if the error says that it was turned away.
      if (OVER_A_SIZE.test(detail))
        return new CallError(
          /\bsen[dt]|write|response|reply/i.test(detail) ? 'reply-too-large' : 'request-too-large',
          message,
        );
      if (httpStatus === 429 || retryAfter || OVER_A_RATE.test(detail))
        return new CallError('rate-limited', message, parseRetryAfter(retryAfter));
      return new CallError('rpc-error', `${message} (for a call that did not start, add "retry-after")`);
    case Code.Unimplemented:
      return new CallError('unimplemented', message);
    case Code.Unauthenticated:
    case Code.PermissionDenied:
      return new CallError('unauthenticated', message);
    case Code.DeadlineExceeded:
      return new CallError('timeout', message);
    case Code.Unavailable:
      return new CallError('transport-error', message);
    default:
      return new CallError('rpc-error', message);
  }
}

function parseRetryAfter(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const ms = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isFinite(ms) ? Math.max(0, Math.ceil(ms)) : undefined;
}
