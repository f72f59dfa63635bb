export type {
  EvaluateCall,
  Evaluator,
  ExecuteCall,
  Executor,
  Judge,
  JudgeCall,
  Usage,
} from '../../../schemas/calls.js';
export type { Contract } from '../../../schemas/contract.js';
export { EvalmeshError, InputError, type Issue } from '../../../schemas/errors.js';
export type { RunEvent } from '../../../schemas/event.js';
export { canonicalJson, digestJson, type Json } from '../../../schemas/json.js';
export type { Plan } from '../../../schemas/plan.js';
export type { MeasurementEventDeliveryInput } from '../../../schemas/policy.js';
export type { CallRecord, EvidenceRecord, ScoreRecord } from '../../../schemas/record.js';
export type { AnalysisResult, Decision, Report } from '../../../schemas/report.js';
export type { Sample } from '../../../schemas/sample.js';
export type { WrittenContract } from '../../../schemas/written-contract.js';
export {
  createSubprocessCommandExecutor,
  SUBPROCESS_COMMAND_EXCHANGE_SCHEMA_VERSION,
} from '../../../services/command/subprocess-command.js';
export { DEFAULT_MAX_OUTPUT_BYTES as DEFAULT_SUBPROCESS_COMMAND_MAX_OUTPUT_BYTES } from '../../../services/resources/process.js';
export type { Comparability } from '../../core/comparability.js';
export type { EventWriter, EvidenceStore, Runtime } from '../../core/ports.js';
export type { RankedVariant, Ranking } from '../../platform/results/ranking.js';
export { loadSamples } from '../files/dataset.js';
export { assessComparability } from './comparability.js';
export type {
  Attestation,
  ContentDescriptor,
  ContentResolver,
  ContentStore,
  ResultStore,
  Verifier,
} from './content.js';
export type { Declaration } from './declaration.js';
export {
  EvaluationEventConsumptionError,
  type EvaluationRunOptions,
  evaluate,
  executeEvaluation,
  type PlanOptions,
  type PreparedEvaluation,
  prepareEvaluation,
} from './evaluation.js';
export type { EvaluationResult, ExecutedEvaluation } from './result.js';
export { openResultStore } from './result-store.js';
export {
  type ReuseCause,
  reanalyze,
  redecide,
  rescore,
  retryFailedCalls,
  scoreExecutedEvaluation,
} from './reuse.js';
export { resolveEvaluationCoreJsonSchema } from './schemas.js';
export { evaluateSeries, type SeriesResult } from './series.js';
export {
  EVALUATION_RESULT_MEDIA_TYPE,
  EvaluationResultStoreError,
  EXECUTED_EVALUATION_MEDIA_TYPE,
  loadEvaluationResult,
  loadExecutedEvaluation,
  saveEvaluationResult,
  saveExecutedEvaluation,
} from './stored.js';
