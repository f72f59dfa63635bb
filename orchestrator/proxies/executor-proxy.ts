import { create } from '@bufbuild/protobuf';
import { ExecutorService } from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import { RESOURCE_MISSING } from '../../proto/wire/fields.js';
import { formatSize, MAX_RESOURCE_BYTES } from '../../proto/wire/limits.js';
import type { ExecuteCall, ExecuteReply, Executor, Reply, Session } from '../../schemas/calls.js';
import type { Requirements } from '../../schemas/controls.js';
import type { Send } from './balancer.js';
import { CallError } from './call-error.js';
import { type CallOptions, within } from './channel.js';
import type { Connection } from './connection.js';
import type { Endpoint } from './endpoint.js';
import { toExecuteReply, toExecuteRequest, toFailure } from './messages.js';
import type { ProxyContext } from './proxy-context.js';

const CLOSE_TIMEOUT_MS = 10_000;
/** For a preflight, or an archive's upload. */
const SETUP_TIMEOUT_MS = 300_000;

const { method } = ExecutorService;

export function executorMethods(
  context: ProxyContext,
): Pick<Executor, 'execute' | 'openSession' | 'preflight'> {
  const { descriptor, identity, balancer, traceparent } = context;

  const execute = (call: ExecuteCall, sessionId?: string): Send<ExecuteReply> =>
    withWorkspace(context, call, (connection) =>
      connection
        .call(
          method.execute,
          toExecuteRequest(call, identity, sessionId),
          call,
          call.traceparent ?? traceparent,
        )
        .then(toExecuteReply),
    );

  const pinSession = (endpoint: Endpoint, sessionId: string): Session => {
    let closing: Promise<unknown> | undefined;
    endpoint.sessions++;
    return {
      execute: (call) => balancer.callAt(endpoint, call, execute(call, sessionId)),
      async close() {
        const options = within(CLOSE_TIMEOUT_MS);
        const request = create(method.closeSession.input, { sessionId });
        // If this fails, the service reaps the session itself.
        closing ??= balancer
          .callAt(endpoint, options, (connection) => connection.call(method.closeSession, request, options))
          .finally(() => endpoint.sessions--);
        await closing;
      },
    };
  };

  const openSession = async (call: ExecuteCall) => {
    const request = create(method.openSession.input, { trial: toExecuteRequest(call, identity) });
    const open: Send<Reply & { session?: Session }> = async (connection, endpoint) => {
      const { sessionId, failure } = await connection.call(
        method.openSession,
        request,
        call,
        call.traceparent ?? traceparent,
      );
      if (failure) return { failure: toFailure(failure) };
      return sessionId ? { session: pinSession(endpoint, sessionId) } : {};
    };
    const reply = await balancer.call(call, withWorkspace(context, call, open));
    if ('session' in reply && reply.session) return reply.session;
    return {
      failure: reply.failure ?? { code: 'invalid-reply', message: 'OpenSession gave no "sessionId"' },
    };
  };

  const preflight = (requirements: Requirements) => checkEverywhere(context, requirements);

  return descriptor.capabilities?.protocol === 'session'
    ? { openSession, preflight }
    : { execute: (call) => balancer.call(call, execute(call)), preflight };
}

/** When the service asks for the trial's workspace, sends it and goes again. */
function withWorkspace<R extends Reply>(
  { fetchResource }: ProxyContext,
  call: ExecuteCall & CallOptions,
  send: Send<R>,
): Send<R> {
  const digest = call.controls?.workspace?.digest;
  if (!digest || !fetchResource) return send;

  const upload = async (connection: Connection) => {
    const content = await fetchResource(digest).catch(() => {
      throw new CallError('resource-unavailable', `the orchestrator cannot read the workspace ${digest}`);
    });
    if (content.length > MAX_RESOURCE_BYTES)
      throw new CallError('request-too-large', `the workspace is over ${formatSize(MAX_RESOURCE_BYTES)}`);
    const request = create(method.putResource.input, { digest, content });
    await connection.setUp(method.putResource, request, within(SETUP_TIMEOUT_MS));
  };

  return async (connection, endpoint) => {
    const reply = await send(connection, endpoint);
    if (reply.failure?.code !== RESOURCE_MISSING) return reply;
    const { uploads } = endpoint;
    if (!uploads.has(digest))
      uploads.set(
        digest,
        upload(connection).finally(() => uploads.delete(digest)),
      );
    await uploads.get(digest);
    if (call.signal.aborted) throw new CallError('cancelled', 'the call was cancelled');
    call.restartClock?.();
    return send(connection, endpoint);
  };
}

/** Any endpoint may get a trial, so each one that answers must meet the requirements. */
async function checkEverywhere({ balancer, traceparent }: ProxyContext, requirements: Requirements) {
  const { preflight: commands, ...rest } = requirements;
  if (Object.values(requirements).every((names) => !names?.length)) return [];
  const request = create(method.preflight.input, { ...rest, commands });
  const options = within(SETUP_TIMEOUT_MS);
  const replies = await Promise.all(
    balancer
      .candidates()
      .map((endpoint) =>
        balancer.callAt(endpoint, options, (to) => to.setUp(method.preflight, request, options, traceparent)),
      ),
  );
  const answers = replies.filter((reply) => 'unmet' in reply || reply.failure.code !== 'unavailable');
  if (answers.length === 0) return ['the service cannot be reached to check them'];
  const unmet = answers.flatMap((reply) => {
    if ('unmet' in reply) return reply.unmet;
    if (reply.failure.code === 'unimplemented') return 'the service has no Preflight to check them with';
    return `the service could not check them (${reply.failure.code})`;
  });
  return [...new Set(unmet)];
}
