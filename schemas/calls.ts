// The calls that services answer. An in-process object, a proxy and an SDK service share these shapes.
import type { Static } from '@sinclair/typebox';
import type { Artifact, Controls, Requirements } from './controls.js';
import {
  type Classification,
  choice,
  classification,
  count,
  flag,
  id,
  json,
  money,
  optional,
  strict,
  text,
} from './fields.js';
import type { Json, JsonObject } from './json.js';
import type { Descriptor } from './service.js';

/** What was not measured is absent, never zero. */
export const Usage = strict({
  inputTokens: optional(count),
  outputTokens: optional(count),
  totalTokens: optional(count),
  providerCost: optional(strict({ ...money.properties, reportedByProvider: optional(flag) })),
  details: optional(json),
});
export type Usage = Static<typeof Usage>;

export interface Failure {
  /** A short stable token, which the journal records. `rate-limited` and `unavailable` mean "not started". */
  code: string;
  /** Kept with the gold evidence, and nowhere else. */
  message?: string;
  retryAfterMs?: number;
}

export interface Call {
  /** Aborts at the deadline or when the run is cancelled. */
  readonly signal: AbortSignal;
  timeoutMs?: number;
  /** The same when a call is repeated after a crash, and different for a retry. */
  idempotencyKey: string;
  attemptNumber: number;
  /** The W3C trace context: of this call's span, or else the one that the run was submitted with. */
  traceparent?: string;
  /** For proxies: says that the call goes out only now, so that connecting does not count as latency. */
  restartClock?(): void;
  /** Says that the reply is there, so that the checks which hold it back do not count as latency. */
  stopClock?(): void;
}

export interface Reply {
  /** How long the service worked on the call, by its own clock. The SDK fills it in unless the handler does. */
  durationMs?: number;
  usage?: Usage;
  /** With a failure, whatever else the reply holds is kept as evidence and never scored. */
  failure?: Failure;
}

export interface TrialContext<Input = Json, Config = Json> {
  runId: string;
  executionPlanDigest: string;
  sampleId: string;
  variantId: string;
  trialIndex: number;
  /** A digest, absent when seed coupling is `uncontrolled`. */
  trialSeed?: string;
  input: Input;
  /** `{}` when the contract gives none. */
  config: Config;
  artifact?: Artifact;
  executionContext?: Json;
  runtimeContext?: Json;
  controls?: Controls;
}

export type ExecuteCall<Input = Json, Config = Json> = TrialContext<Input, Config> & Call;

export interface ExecuteReply extends Reply {
  output?: Json;
  trace?: Json;
  /** Raises the declared classification for this reply. */
  classification?: Classification;
}

type Answer<T> = T | Promise<T>;

export interface Session {
  execute(call: ExecuteCall): Answer<ExecuteReply>;
  close(): Answer<void>;
}

export interface Service extends Descriptor {
  /** How many endpoints share the load; each takes `maxInFlight` calls. Default 1. */
  readonly endpointCount?: number;
}

/** Has `execute`, or `openSession` with the capability `protocol: session`. */
export interface Executor extends Service {
  execute?(call: ExecuteCall): Answer<ExecuteReply>;
  /** Called within a trial's first attempt. Retries reuse the session, which is closed exactly once. */
  openSession?(call: ExecuteCall): Answer<Session | { failure: Failure }>;
  /** Returns a sentence for each requirement that is not met. */
  preflight?(requirements: Requirements): Answer<string[]>;
}

export interface EvaluateCall<Bindings = JsonObject, Config = Json> extends Call {
  bindings: Bindings;
  config: Config;
  parameters?: Json;
  sampleId: string;
  variantId: string;
  trialIndex: number;
}

export const MetricResult = strict({
  metricId: id,
  resultKind: optional(choice('score', 'missing', 'invalid', 'not-applicable'), 'Default `score`.'),
  value: optional(json),
  reasonCode: optional(text),
  evidence: optional(strict({ value: json, classification: optional(classification) })),
});
export type MetricResult = Static<typeof MetricResult>;

export interface EvaluateReply extends Reply {
  /** Exactly one for each declared metric. */
  results?: MetricResult[];
}

export interface Evaluator extends Service {
  evaluate(call: EvaluateCall): Answer<EvaluateReply>;
}

export const Effort = choice('low', 'medium', 'high', 'xhigh', 'max');

export interface JudgeCall<Config = Json> extends Call {
  model: string;
  effort?: Static<typeof Effort>;
  system: string;
  prompt: string;
  promptId: string;
  promptHash: string;
  /** The metrics that the reply must score, for judges that do not read the prompt as a model would. */
  metricIds: string[];
  config: Config;
}

export interface JudgeReply extends Reply {
  /** The text of `{"scores": [{"metricId", "score", "reason"}]}`. */
  output?: string;
}

export interface Judge extends Service {
  invoke(call: JudgeCall): Answer<JudgeReply>;
}

export interface ServicesByKind {
  executor: Executor;
  evaluator: Evaluator;
  judge: Judge;
}

/** The failure code of a call that reached another identity than the sealed one. It fails the run. */
export const IDENTITY_CHANGED = 'service-identity-changed';
/** A service that was called has gone before it could be asked again who it is. */
export const IDENTITY_UNCONFIRMED = 'service-identity-unconfirmed';
