// The service's half of the wire: requests become calls, and replies become responses.
// Messages are written out whole, since `create` would cost more than the rest of a call.

import type * as wire from '../../proto/gen/evalmesh/v1/call_pb.js';
import type { EvaluateRequest, EvaluateResponse } from '../../proto/gen/evalmesh/v1/evaluator_service_pb.js';
import type { ExecuteRequest, ExecuteResponse } from '../../proto/gen/evalmesh/v1/executor_service_pb.js';
import type { InvokeRequest, InvokeResponse } from '../../proto/gen/evalmesh/v1/judge_service_pb.js';
import { optionalJson } from '../../proto/wire/fields.js';
import {
  type EvaluateCall,
  type EvaluateReply,
  type ExecuteCall,
  type ExecuteReply,
  type Failure,
  type JudgeCall,
  type JudgeReply,
  MetricResult,
  Usage,
} from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import {
  classification,
  code,
  json,
  list,
  nonNegative,
  optional,
  strict,
  text,
} from '../../schemas/fields.js';
import { canonicalJson } from '../../schemas/json.js';
import { withSignal } from '../../schemas/lazy-signal.js';
import { type Descriptor, descriptorOf } from '../../schemas/service.js';
import { createValidator, type Validator } from '../../schemas/validate.js';
import type { Ticket } from './admission.js';

const MAX_UINT32 = 2 ** 32 - 1;

const replyFields = {
  durationMs: optional(nonNegative),
  usage: optional(Usage),
  failure: optional(strict({ code, message: optional(text), retryAfterMs: optional(nonNegative) })),
};

export interface Codec<Request, Call, Reply, Response> {
  toCall(request: Request, ticket: Ticket): Call;
  replies: Validator<Reply>;
  /** Throws an `InputError` for a value that the wire cannot carry exactly. */
  toResponse(reply: Reply): Response;
}

export const executeCodec: Codec<ExecuteRequest, ExecuteCall, ExecuteReply, ExecuteResponse> = {
  toCall: (request, ticket) =>
    withSignal(
      {
        idempotencyKey: request.idempotencyKey,
        attemptNumber: request.attemptNumber,
        timeoutMs: ticket.timeoutMs,
        traceparent: ticket.traceparent,
        runId: request.runId,
        executionPlanDigest: request.executionPlanDigest,
        sampleId: request.sampleId,
        variantId: request.variantId,
        trialIndex: request.trialIndex,
        trialSeed: request.trialSeed,
        input: JSON.parse(request.inputJson),
        config: JSON.parse(request.configJson || '{}'),
        artifact: parseOptional(request.artifactJson),
        executionContext: parseOptional(request.executionContextJson),
        runtimeContext: parseOptional(request.runtimeContextJson),
        controls: parseOptional(request.controlsJson),
      },
      ticket,
    ),
  replies: createValidator(
    strict({
      ...replyFields,
      output: optional(json),
      trace: optional(json),
      classification: optional(classification),
    }),
  ),
  toResponse: (reply) => ({
    $typeName: 'evalmesh.v1.ExecuteResponse',
    outputJson: optionalJson(reply.output, ['output']),
    traceJson: optionalJson(reply.trace, ['trace']),
    classification: reply.classification,
    durationMs: reply.durationMs,
    usage: reply.usage && toUsageMessage(reply.usage),
    failure: reply.failure && toFailureMessage(reply.failure),
  }),
};

export const evaluateCodec: Codec<EvaluateRequest, EvaluateCall, EvaluateReply, EvaluateResponse> = {
  toCall: (request, ticket) =>
    withSignal(
      {
        idempotencyKey: request.idempotencyKey,
        attemptNumber: request.attemptNumber,
        timeoutMs: ticket.timeoutMs,
        traceparent: ticket.traceparent,
        sampleId: request.sampleId,
        variantId: request.variantId,
        trialIndex: request.trialIndex,
        bindings: JSON.parse(request.bindingsJson),
        config: JSON.parse(request.configJson || '{}'),
        parameters: parseOptional(request.parametersJson),
      },
      ticket,
    ),
  replies: createValidator(strict({ ...replyFields, results: optional(list(MetricResult)) })),
  toResponse: (reply) => ({
    $typeName: 'evalmesh.v1.EvaluateResponse',
    results: (reply.results ?? []).map((result, index) => ({
      $typeName: 'evalmesh.v1.MetricResult',
      metricId: result.metricId,
      resultKind: result.resultKind,
      valueJson: optionalJson(result.value, ['results', index, 'value']),
      reasonCode: result.reasonCode,
      evidenceJson: optionalJson(result.evidence?.value, ['results', index, 'evidence', 'value']),
      evidenceClassification: result.evidence?.classification,
    })),
    durationMs: reply.durationMs,
    usage: reply.usage && toUsageMessage(reply.usage),
    failure: reply.failure && toFailureMessage(reply.failure),
  }),
};

export const invokeCodec: Codec<InvokeRequest, JudgeCall, JudgeReply, InvokeResponse> = {
  toCall: (request, ticket) =>
    withSignal(
      {
        idempotencyKey: request.idempotencyKey,
        attemptNumber: request.attemptNumber,
        timeoutMs: ticket.timeoutMs,
        traceparent: ticket.traceparent,
        model: request.model,
        effort: request.effort as JudgeCall['effort'],
        system: request.system,
        prompt: request.prompt,
        promptId: request.promptId,
        promptHash: request.promptHash,
        metricIds: request.metricIds,
        config: JSON.parse(request.configJson || '{}'),
      },
      ticket,
    ),
  replies: createValidator(strict({ ...replyFields, output: optional(text) })),
  toResponse(reply) {
    // Protobuf would replace a lone surrogate without a word.
    if (reply.output?.isWellFormed() === false) canonicalJson(reply.output, ['output']);
    return {
      $typeName: 'evalmesh.v1.InvokeResponse',
      output: reply.output,
      durationMs: reply.durationMs,
      usage: reply.usage && toUsageMessage(reply.usage),
      failure: reply.failure && toFailureMessage(reply.failure),
    };
  },
};

export function toDescribeResponse(service: Descriptor) {
  const { fingerprintFacets, schemas, ...fields } = descriptorOf(service);
  return {
    ...fields,
    fingerprintFacetsJson: optionalJson(fingerprintFacets),
    schemasJson: optionalJson(schemas),
    multiplex: true,
  };
}

function toFailureMessage({ code, message, retryAfterMs }: Failure): wire.Failure {
  return {
    $typeName: 'evalmesh.v1.Failure',
    code,
    message: message?.toWellFormed(),
    retryAfterMs: retryAfterMs && Math.min(Math.ceil(retryAfterMs), MAX_UINT32),
  };
}

function toUsageMessage({ providerCost, details, ...tokens }: Usage): wire.Usage {
  if (Object.values(tokens).some((count) => count > MAX_UINT32))
    refuse(['usage'], `counts over ${MAX_UINT32} tokens; report one call's`);
  return {
    $typeName: 'evalmesh.v1.Usage',
    ...tokens,
    providerCost: providerCost && { $typeName: 'evalmesh.v1.Cost', ...providerCost },
    detailsJson: optionalJson(details, ['usage', 'details']),
  };
}

const parseOptional = (text: string | undefined) => (text === undefined ? undefined : JSON.parse(text));
