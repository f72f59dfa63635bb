import type { Message } from '@bufbuild/protobuf';
import { Code, ConnectError } from '@connectrpc/connect';
import type { Failure } from '../../proto/gen/evalmesh/v1/call_pb.js';
import type { EvaluateRequest, EvaluateResponse } from '../../proto/gen/evalmesh/v1/evaluator_service_pb.js';
import type {
  CloseSessionRequest,
  CloseSessionResponse,
  ExecuteRequest,
  ExecuteResponse,
  OpenSessionRequest,
  OpenSessionResponse,
  PreflightRequest,
  PreflightResponse,
  PutResourceRequest,
  PutResourceResponse,
} from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import type { InvokeRequest, InvokeResponse } from '../../proto/gen/evalmesh/v1/judge_service_pb.js';
import type {
  MultiplexCall,
  MultiplexReply,
  MultiplexRequest,
  MultiplexResponse,
} from '../../proto/gen/evalmesh/v1/multiplex_service_pb.js';
import { HEARTBEAT_MS } from '../../proto/wire/heartbeat.js';
import { textSize } from '../../proto/wire/limits.js';
import { letFlush, Outbox } from '../../proto/wire/outbox.js';
import { Roster } from '../../schemas/roster.js';
import { CANCELLED, Ticket } from './admission.js';
import type { Feeds } from './feeds.js';
import type { Responder } from './host.js';

export interface Responders {
  execute?: Responder<ExecuteRequest, ExecuteResponse>;
  evaluate?: Responder<EvaluateRequest, EvaluateResponse>;
  invoke?: Responder<InvokeRequest, InvokeResponse>;
  openSession?: Responder<OpenSessionRequest, OpenSessionResponse>;
  closeSession?: Responder<CloseSessionRequest, CloseSessionResponse>;
  preflight?: Responder<PreflightRequest, PreflightResponse>;
  putResource?: Responder<PutResourceRequest, PutResourceResponse | Failure>;
}

/** Serves one stream until its caller leaves, or `stopped` aborts and its calls are answered. */
export async function* serveMultiplex(
  requests: AsyncIterable<MultiplexRequest>,
  responders: Responders,
  { signal, stopped, feeds }: { signal: AbortSignal; stopped: AbortSignal; feeds: Feeds },
): AsyncGenerator<MultiplexResponse> {
  const open = new Roster<number, Ticket>();
  const outbox = new Outbox<MultiplexReply>();
  let isEnding = false;
  let fault: ConnectError | undefined;

  const end = () => {
    isEnding = true;
    if (open.size === 0) outbox.end();
  };
  const abandon = () => {
    open.forEach((ticket) => void ticket.stop(CANCELLED));
    end();
  };

  const start = ({ callId, timeoutMs, traceparent, request }: MultiplexCall) => {
    // The request and its responder are of one case, which the types cannot follow.
    const respond = request.case && (responders[request.case] as Responder<unknown, Message> | undefined);
    if (!respond) throw new ConnectError('this endpoint serves no such kind of call', Code.Unimplemented);
    if (open.get(callId)) throw new ConnectError(`call ${callId} is already open`, Code.InvalidArgument);
    const ticket = new Ticket(timeoutMs, traceparent);
    open.add(callId, ticket);
    respond(request.value, ticket).then((value) => {
      const kind = value.$typeName === 'evalmesh.v1.Failure' ? 'failure' : request.case;
      const response = { case: kind, value } as MultiplexReply['response'];
      outbox.push({ $typeName: 'evalmesh.v1.MultiplexReply', callId, response }, textSize(value));
      open.take(callId);
      if (isEnding) end();
    });
  };

  const take = async ({ calls, cancelledCallIds }: MultiplexRequest) => {
    for (const callId of cancelledCallIds) open.get(callId)?.stop(CANCELLED);
    for (const call of calls) {
      // Handlers that can return do so first, so that no call's time or reply is mixed with the next one's.
      await new Promise((resolve) => process.nextTick(resolve));
      if (!isEnding) start(call);
    }
    await letFlush();
  };
  const fail = (error: unknown) => {
    fault = ConnectError.from(error);
    abandon();
    outbox.end();
  };

  const incoming = requests[Symbol.asyncIterator]();
  const opening = await incoming.next();
  const fed = opening.value?.canFeed ? feeds.add(take, fail) : undefined;
  const heartbeat = fed && setInterval(() => outbox.pushEmpty(), HEARTBEAT_MS);
  const read = async () => {
    for (let next = opening; !next.done; next = await incoming.next()) await take(next.value);
    if (!fed) end();
  };

  signal.addEventListener('abort', abandon);
  stopped.addEventListener('abort', end);
  if (signal.aborted || stopped.aborted) end();
  read().catch(fail);
  try {
    yield { $typeName: 'evalmesh.v1.MultiplexResponse', replies: [], streamId: fed?.streamId ?? '' };
    for await (const replies of outbox) {
      if (fault) break;
      yield { $typeName: 'evalmesh.v1.MultiplexResponse', replies, streamId: '' };
    }
    if (fault) throw fault;
  } finally {
    clearInterval(heartbeat);
    fed?.remove();
    stopped.removeEventListener('abort', end);
    abandon();
  }
}
