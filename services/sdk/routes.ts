import { setTimeout as sleep } from 'node:timers/promises';
import { create } from '@bufbuild/protobuf';
import { Code, ConnectError, type ConnectRouter, type HandlerContext } from '@connectrpc/connect';
import { FailureSchema } from '../../proto/gen/evalmesh/v1/call_pb.js';
import { EvaluatorService } from '../../proto/gen/evalmesh/v1/evaluator_service_pb.js';
import {
  type ExecuteRequest,
  ExecuteRequestSchema,
  ExecutorService,
  type PreflightRequest,
  type PutResourceRequest,
} from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { JudgeService } from '../../proto/gen/evalmesh/v1/judge_service_pb.js';
import { RESOURCE_MISSING } from '../../proto/wire/fields.js';
import { MAX_RESOURCE_BYTES } from '../../proto/wire/limits.js';
import type { Evaluator, ExecuteCall, ExecuteReply, Executor, Judge } from '../../schemas/calls.js';
import { type Admission, CANCELLED, TIMED_OUT, Ticket } from './admission.js';
import type { Host, Responder } from './host.js';
import { evaluateCodec, executeCodec, invokeCodec, toDescribeResponse } from './messages.js';
import type { Responders } from './multiplex.js';
import { checkRequirements } from './preflight.js';
import { hasResource, putResource } from './resources.js';
import type { Sessions } from './sessions.js';

const CANCEL_GRACE_MS = 10;

export function addExecutorRoutes(
  router: ConnectRouter,
  host: Host<Executor>,
  sessions: Sessions,
  allowedCommands?: readonly string[],
): Responders {
  const { service, admission } = host;
  const isSession = service.capabilities?.protocol === 'session';

  const execute = host.responder(executeCodec, (call, { sessionId = '' }: ExecuteRequest) => {
    if (isSession || !service.execute) return sessions.execute(sessionId, call);
    return missingWorkspace(call) ?? service.execute(call);
  });

  // Opening is a call like any other, whose output is the session's id.
  const open = host.responder(executeCodec, async (call): Promise<ExecuteReply> => {
    const opened = missingWorkspace(call) ?? (await service.openSession?.(call));
    if (!opened || !('execute' in opened)) return { failure: opened?.failure ?? { code: 'invalid-reply' } };
    const id = sessions.add(opened);
    if (call.signal.aborted) await sessions.close(id);
    return { output: id };
  });

  const { method } = ExecutorService;
  const preflight = async ({ tools, files, env, commands }: PreflightRequest) => {
    const requirements = { tools, files, env, preflight: commands };
    try {
      const unmet = await (service.preflight?.(requirements) ??
        checkRequirements(requirements, { allowedCommands }));
      // Anything but text would break the stream.
      return create(method.preflight.output, { unmet: Array.from(unmet, String) });
    } catch (error) {
      host.log('threw in preflight', error);
      return create(method.preflight.output, { unmet: ["the service's own check threw; see its log"] });
    }
  };
  const put = ({ digest, content }: PutResourceRequest) =>
    putResource(digest, content).then(() => create(method.putResource.output));

  router.rpc(method.describe, () => toDescribeResponse(service));
  router.rpc(method.execute, unary(admission, execute));
  router.rpc(method.preflight, preflight);
  const always: Responders = { execute, preflight };
  if (service.capabilities?.workspace) {
    // In JSON, the archive is base64.
    router.rpc(method.putResource, put, { readMaxBytes: MAX_RESOURCE_BYTES * 1.5 });
    always.putResource = (request) =>
      put(request).catch((error) => {
        const message = error instanceof ConnectError ? error.rawMessage : 'it could not keep the workspace';
        return create(FailureSchema, { code: 'rpc-error', message });
      });
  }
  if (!isSession) return always;

  const openSession: Responders['openSession'] = async ({ trial = create(ExecuteRequestSchema) }, ticket) => {
    const { outputJson = '""', failure } = await open(trial, ticket);
    return { $typeName: 'evalmesh.v1.OpenSessionResponse', sessionId: JSON.parse(outputJson), failure };
  };
  router.rpc(method.openSession, unary(admission, openSession));
  router.rpc(method.closeSession, async ({ sessionId }) => {
    if (await sessions.close(sessionId)) return {};
    throw new ConnectError("closing the session threw; see the service's log", Code.Internal);
  });
  // The stream has no way to say that closing threw, and the orchestrator would do nothing about it.
  const closeSession: Responders['closeSession'] = ({ sessionId }) =>
    sessions.close(sessionId).then(() => ({ $typeName: 'evalmesh.v1.CloseSessionResponse' }));
  return { ...always, openSession, closeSession };
}

export function addEvaluatorRoutes(router: ConnectRouter, host: Host<Evaluator>): Responders {
  const evaluate = host.responder(evaluateCodec, (call) => host.service.evaluate(call));
  router.service(EvaluatorService, {
    describe: () => toDescribeResponse(host.service),
    evaluate: unary(host.admission, evaluate),
  });
  return { evaluate };
}

export function addJudgeRoutes(router: ConnectRouter, host: Host<Judge>): Responders {
  const invoke = host.responder(invokeCodec, (call) => host.service.invoke(call));
  router.service(JudgeService, {
    describe: () => toDescribeResponse(host.service),
    invoke: unary(host.admission, invoke),
  });
  return { invoke };
}

function missingWorkspace({ controls }: ExecuteCall): ExecuteReply | undefined {
  const digest = controls?.workspace?.digest;
  return digest && !hasResource(digest) ? { failure: { code: RESOURCE_MISSING } } : undefined;
}

function unary<Request, Response>(admission: Admission, respond: Responder<Request, Response>) {
  return async (request: Request, context: HandlerContext): Promise<Response> => {
    // A call can overtake the cancellation that made room for it, on another connection.
    if (admission.isFull) await sleep(CANCEL_GRACE_MS);
    const { signal } = context;
    const ticket = new Ticket(context.timeoutMs(), context.requestHeader.get('traceparent') ?? undefined);
    const stop = () => ticket.stop(signal.reason?.code === Code.DeadlineExceeded ? TIMED_OUT : CANCELLED);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    const response = await respond(request, ticket);
    signal.removeEventListener('abort', stop);
    return response;
  };
}
