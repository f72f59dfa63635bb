import { create } from '@bufbuild/protobuf';
import { IdentitySchema } from '../../proto/gen/evalmesh/v1/call_pb.js';
import { EvaluatorService } from '../../proto/gen/evalmesh/v1/evaluator_service_pb.js';
import { JudgeService } from '../../proto/gen/evalmesh/v1/judge_service_pb.js';
import type { Evaluator, Judge, ServicesByKind } from '../../schemas/calls.js';
import type { Descriptor, ServiceKind } from '../../schemas/service.js';
import type { Balancer } from './balancer.js';
import { executorMethods } from './executor-proxy.js';
import { toEvaluateReply, toEvaluateRequest, toInvokeRequest, toJudgeReply } from './messages.js';
import type { ProxyContext, ProxyOptions } from './proxy-context.js';

const TRACEPARENT = /^00-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}$/;

/** A remote service as an in-process object. Trouble on the way is a failure in the reply, never a throw. */
export function createProxy<Kind extends ServiceKind>(
  kind: Kind,
  descriptor: Descriptor,
  balancer: Balancer,
  { traceparent = '', fetchResource }: ProxyOptions = {},
): ServicesByKind[Kind] {
  const { registryId, version } = descriptor;
  const methods = { executor: executorMethods, evaluator: evaluatorMethods, judge: judgeMethods }[kind]({
    descriptor,
    identity: create(IdentitySchema, { registryId, version, digest: balancer.digest }),
    balancer,
    traceparent: TRACEPARENT.test(traceparent) ? traceparent : undefined,
    fetchResource,
  });
  return {
    ...descriptor,
    ...methods,
    get endpointCount() {
      return Math.max(1, balancer.healthyCount);
    },
  } as ServicesByKind[Kind];
}

function evaluatorMethods({ identity, balancer, traceparent }: ProxyContext): Pick<Evaluator, 'evaluate'> {
  const { evaluate } = EvaluatorService.method;
  return {
    evaluate: (call) =>
      balancer.call(call, (connection) =>
        connection
          .call(evaluate, toEvaluateRequest(call, identity), call, call.traceparent ?? traceparent)
          .then(toEvaluateReply),
      ),
  };
}

function judgeMethods({ identity, balancer, traceparent }: ProxyContext): Pick<Judge, 'invoke'> {
  const { invoke } = JudgeService.method;
  return {
    invoke: (call) =>
      balancer.call(call, (connection) =>
        connection
          .call(invoke, toInvokeRequest(call, identity), call, call.traceparent ?? traceparent)
          .then(toJudgeReply),
      ),
  };
}
