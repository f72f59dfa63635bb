import { EvalmeshError, InputError } from '../../../schemas/errors.js';
import type { ReuseDepth } from '../../../schemas/event.js';
import { InvariantError } from '../../core/plan/checks.js';
import { REUSE_INVALID } from '../../core/reuse/build-on.js';
import type { Declaration } from './declaration.js';
import type { PlanOptions } from './evaluation.js';
import { EvaluationEventConsumptionError, type EvaluationRunOptions, run, seal } from './evaluation.js';
import { type EvaluationResult, type ExecutedEvaluation, sourceOf, toResult } from './result.js';

/** Stable tokens only: never the text of the failure that it stands for. */
export type ReuseCause =
  { failureKind: 'configuration'; code: string } | { failureKind: 'invariant' | 'unknown' };

const FIRST_NEW_STAGE: Record<ReuseDepth, string> = {
  'failed-calls': 'EXECUTION_RUNTIME',
  execution: 'EVALUATION_RUNTIME',
  evaluation: 'ANALYSIS_RUNTIME',
  analysis: 'DECISION',
};

const invalid = (message: string, cause: ReuseCause) => new EvalmeshError(REUSE_INVALID, message, { cause });

const reusing =
  <Source extends EvaluationResult | ExecutedEvaluation>(depth: ReuseDepth) =>
  async (
    declaration: Declaration,
    earlier: Source,
    { partial, baseline, ...options }: EvaluationRunOptions & PlanOptions = {},
  ): Promise<EvaluationResult> => {
    sourceOf(earlier, REUSE_INVALID);
    const sealed = await seal(declaration, { partial, baseline });
    if (sealed.plan.policy.eventDelivery.writerMode === 'required' && !options.eventWriter) {
      throw invalid('The policy requires an event writer, and none was given.', {
        failureKind: 'configuration',
        code: `${FIRST_NEW_STAGE[depth]}_EVENT_WRITER_REQUIRED`,
      });
    }
    try {
      return toResult(await run(sealed, { ...options, from: [earlier, ...(options.from ?? [])] }, { depth }));
    } catch (error) {
      if (error instanceof InputError || error instanceof EvaluationEventConsumptionError) throw error;
      if (error instanceof InvariantError)
        throw invalid('The reused run broke an assumption of the Core.', { failureKind: 'invariant' });
      throw invalid('A stage failed while building on the reused run.', { failureKind: 'unknown' });
    }
  };

/** Scores an earlier execution again. It calls no executor, and makes only the scoring calls that are new. */
export const rescore = reusing<EvaluationResult>('execution');
/** Analyses earlier scores again, with no call at all. */
export const reanalyze = reusing<EvaluationResult>('evaluation');
/** Decides again on an earlier analysis. */
export const redecide = reusing<EvaluationResult>('analysis');
export const scoreExecutedEvaluation = reusing<ExecutedEvaluation>('execution');
/** Makes the failed calls again, where another try may help. The first failures stay in the records. */
export const retryFailedCalls = reusing<EvaluationResult>('failed-calls');
