import type {
  EvaluateCall,
  EvaluateReply,
  Evaluator,
  ExecuteCall,
  ExecuteReply,
  Executor,
  Failure,
  Judge,
  JudgeCall,
  JudgeReply,
} from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import { canonicalJson, type Json, type JsonObject } from '../../schemas/json.js';
import { Descriptor, type ServiceKind } from '../../schemas/service.js';
import { createValidator } from '../../schemas/validate.js';

type Answer<T> = T | Promise<T>;

/**
 * `Json` alone would refuse every interface. What is not JSON after all fails its call; a promise fails here.
 */
type Data = Json | (object & { then?: never });

type ExecuteAnswer = Answer<Omit<ExecuteReply, 'output' | 'trace'> & { output?: Data; trace?: Data }>;

export interface SessionDefinition<Input = Json, Config = Json> {
  execute(call: ExecuteCall<Input, Config>): ExecuteAnswer;
  close(): Answer<void>;
}

export interface ExecutorDefinition<Input = Json, Config = Json>
  extends Omit<Descriptor, 'metrics' | 'bindings'>,
    Pick<Executor, 'preflight'> {
  execute?(call: ExecuteCall<Input, Config>): ExecuteAnswer;
  /** In place of `execute`, with the capability `protocol: 'session'`. */
  openSession?(
    call: ExecuteCall<Input, Config>,
  ): Answer<SessionDefinition<Input, Config> | { failure: Failure }>;
}

export interface EvaluatorDefinition<Bindings = JsonObject, Config = Json> extends Descriptor {
  evaluate(call: EvaluateCall<Bindings, Config>): Answer<EvaluateReply>;
}

export interface JudgeDefinition<Config = Json> extends Omit<Descriptor, 'metrics' | 'bindings'> {
  invoke(call: JudgeCall<Config>): Answer<JudgeReply>;
}

// The type parameters are the author's word. Declaring `schemas` has them checked at sealing.

export function defineExecutor<Input = Json, Config = Json>(
  definition: ExecutorDefinition<Input, Config>,
): Executor {
  return define('executor', definition) as Executor;
}

export function defineEvaluator<Bindings = JsonObject, Config = Json>(
  definition: EvaluatorDefinition<Bindings, Config>,
): Evaluator {
  return define('evaluator', definition) as Evaluator;
}

export function defineJudge<Config = Json>(definition: JudgeDefinition<Config>): Judge {
  return define('judge', definition) as Judge;
}

const descriptors = createValidator(Descriptor);

function define(kind: ServiceKind, definition: Descriptor): Descriptor {
  const fields = Object.entries(definition).filter(
    ([, value]) => !['function', 'undefined'].includes(typeof value),
  );
  assertService(kind, definition, Object.fromEntries(fields));
  return definition;
}

/** Refuses a service whose declared fields are not a descriptor, or which lacks its handler. */
export function assertService(kind: ServiceKind, service: Descriptor, declared: unknown): void {
  canonicalJson(descriptors.parse(declared));
  for (const field of ['metrics', 'bindings'] as const) {
    if (kind !== 'evaluator' && service[field]) refuse([field], 'is for evaluators only; remove it');
  }
  const isSession = service.capabilities?.protocol === 'session';
  const handler = { executor: isSession ? 'openSession' : 'execute', evaluator: 'evaluate', judge: 'invoke' }[
    kind
  ];
  if (typeof Reflect.get(service, handler) === 'function') return;
  const fix = 'openSession' in service ? `, or declare the capability protocol: 'session'` : '';
  refuse([handler], `must be a function; add it${fix}`);
}
