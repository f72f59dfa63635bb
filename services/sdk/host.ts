import type { Identity } from '../../proto/gen/evalmesh/v1/call_pb.js';
import { formatSize, MAX_CALL_BYTES, textSize } from '../../proto/wire/limits.js';
import { withTraceparent } from '../../proto/wire/trace-context.js';
import type { Failure, Reply } from '../../schemas/calls.js';
import { InputError } from '../../schemas/errors.js';
import { REPLY_SHARED, ReplyGuard, type Turn } from '../../schemas/reply-guard.js';
import { type Descriptor, type ServiceKind, serviceKey } from '../../schemas/service.js';
import { Admission, type Ticket } from './admission.js';
import type { Codec } from './messages.js';
import { createShare, type Share } from './shared-thread.js';

/** Answers a request, on either call path. It never rejects. */
export type Responder<Request, Response> = (request: Request, ticket: Ticket) => Promise<Response>;

/** Stands between the wire and one service's handlers. */
export class Host<Service extends Descriptor = Descriptor> {
  readonly admission: Admission;
  readonly #share: Share;

  constructor(
    readonly kind: ServiceKind,
    readonly service: Service,
  ) {
    this.admission = new Admission(service);
    this.#share = createShare(kind);
  }

  /** An error's text may quote a sample or a credential, so it stays on this side. */
  log(what: string, error: unknown): void {
    console.error('%s %s:', serviceKey(this.service), what, error);
  }

  responder<
    Request extends { expectedIdentity?: Identity },
    Call,
    Answer extends Reply,
    Response extends { durationMs?: number; usage?: object },
  >(
    codec: Codec<Request, Call, Answer, Response>,
    handle: (call: Call, request: Request) => Answer | Promise<Answer>,
  ): Responder<Request, Response> {
    // Compiles the validator now, so that it does not count as the first call's latency.
    codec.replies.is({});
    const failed = (failure: Failure, usage?: Reply['usage']) =>
      codec.toResponse({ failure, usage } as Answer);

    const guard = new ReplyGuard(setTimer);

    const threw = (error: unknown, ticket: Ticket): Response => {
      if (!ticket.stoppedBy) this.log('threw', error);
      return failed({ code: `${this.kind}-error`, message: "the handler threw; see the service's log" });
    };

    const encode = (reply: unknown, ticket: Ticket): Response => {
      try {
        const response = codec.toResponse(codec.replies.parse(reply, ['reply']));
        const size = textSize(response);
        if (size <= MAX_CALL_BYTES) return response;
        const message = `the reply is ${formatSize(size)}, over the limit of ${formatSize(MAX_CALL_BYTES)}`;
        return failed({ code: 'reply-too-large', message });
      } catch (error) {
        if (!(error instanceof InputError)) return threw(error, ticket);
        this.log('gave a reply that cannot be sent', error.message);
        if (!codec.replies.is(reply) || error.issues[0]?.path[0] === 'usage')
          return failed({ code: 'invalid-reply', message: error.message });
        // The call was still paid for.
        return failed(reply.failure ?? { code: 'output-not-json', message: error.message }, reply.usage);
      }
    };

    const answer = async (request: Request, ticket: Ticket): Promise<Response> => {
      if (ticket.stoppedBy) return failed(ticket.stoppedBy);
      let call: Call;
      try {
        call = codec.toCall(request, ticket);
      } catch {
        return failed({
          code: 'invalid-request',
          message: 'a field named *Json is missing or is not JSON text',
        });
      }
      const startMs = performance.now();
      let turn: Turn | undefined;
      let reply: Answer | undefined;
      let thrown: { error: unknown } | undefined;
      try {
        const pending = withTraceparent(ticket.traceparent, () => handle(call, request));
        turn = isPending(pending) ? guard.begin() : undefined;
        // A reply that is there already is taken before any other call can run.
        reply = isPending(pending) ? await pending : pending;
      } catch (error) {
        thrown = { error };
      }
      const durationMs = this.#share.timeSince(startMs);
      const response = timed(thrown ? threw(thrown.error, ticket) : encode(reply, ticket), durationMs);
      const isOwn = !turn || guard.end(turn, reply, (ticket.timeoutMs ?? Infinity) - durationMs);
      if (isOwn === true || (await isOwn)) return response;
      return timed({ ...failed(REPLY_SHARED), usage: response.usage }, durationMs);
    };

    return (request, ticket) => {
      const refusal = ticket.stoppedBy ?? this.admission.refusalOf(request);
      if (refusal) return Promise.resolve(failed(refusal));
      const startMs = performance.now();
      const stopped = (failure: Failure) => timed(failed(failure), performance.now() - startMs);
      const work = () => this.#share.inTurn(ticket, () => answer(request, ticket));
      return this.admission.hold(ticket, work, stopped);
    };
  }
}

function setTimer(delayMs: number, callback: () => void): () => void {
  const timer = setTimeout(callback, delayMs);
  return () => clearTimeout(timer);
}

const isPending = <T>(value: T | PromiseLike<T>): value is PromiseLike<T> =>
  typeof (value as PromiseLike<T> | undefined)?.then === 'function';

/** A handler's own measure stands, since it may leave out waits that we cannot see. */
function timed<Response extends { durationMs?: number }>(response: Response, durationMs: number): Response {
  response.durationMs ??= durationMs;
  return response;
}
