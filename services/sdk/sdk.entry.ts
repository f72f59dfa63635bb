export type {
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
  MetricResult,
  Session,
  Usage,
} from '../../schemas/calls.js';
export type { Artifact, Controls, Requirements } from '../../schemas/controls.js';
export type { Json, JsonObject } from '../../schemas/json.js';
export type { Capabilities, Descriptor } from '../../schemas/service.js';
export {
  defineEvaluator,
  defineExecutor,
  defineJudge,
  type EvaluatorDefinition,
  type ExecutorDefinition,
  type JudgeDefinition,
  type SessionDefinition,
} from './define.js';
export { checkRequirements, type PreflightOptions } from './preflight.js';
export type { RegisterOptions } from './register.js';
export { resourcePath } from './resources.js';
export { type RunningService, type ServeOptions, serve } from './serve.js';
