import { refuse } from '../../../schemas/errors.js';
import type { ReuseDepth } from '../../../schemas/event.js';
import { must } from '../../core/plan/checks.js';
import type { Sealed } from '../../core/plan/seal.js';
import type { Shelf } from '../../core/ports.js';
import type { Reused } from '../../core/reuse/build-on.js';
import { buildOn, REUSE_INVALID, withSources } from '../../core/reuse/build-on.js';
import { withTodaysSamples } from '../../core/reuse/format-1.js';
import type { Source } from '../../core/reuse/source.js';
import { systemRuntime } from '../../platform/runtime/runtime.js';
import { type EvaluationResult, type ExecutedEvaluation, type HeldRun, sourceOf } from './result.js';

/** Earlier results to take calls from. */
export interface ReuseOptions {
  from?: readonly (EvaluationResult | ExecutedEvaluation)[];
  /** Failed calls that may go better are made again. */
  retryFailed?: boolean;
  /** Variants, or evaluators, to call whatever is recorded. */
  fresh?: string[];
}

/** Names the earlier results in the plan, and reads their calls. `depth` limits the calls that may be made. */
export async function openSources(
  own: Sealed,
  { from = [], retryFailed, fresh }: ReuseOptions,
  depth?: ReuseDepth,
): Promise<{ sealed: Sealed; reused?: Reused }> {
  if (from.length === 0) {
    if (retryFailed || fresh)
      refuse([fresh ? 'fresh' : 'retryFailed'], 'needs "from", with the results whose calls to repeat');
    return { sealed: own };
  }
  const sources = from.map((handle) => toSource(sourceOf(handle, REUSE_INVALID), own));
  const sealed = withSources(own, sources, { depth: retryFailed ? 'failed-calls' : depth, fresh });
  const texts: string[] = [];
  const shelf: Shelf = { put: (text) => texts.push(text) - 1, get: (place) => must(texts[place]) };
  return { sealed, reused: await buildOn(sealed, sources, { shelf, runtime: systemRuntime, depth }) };
}

function toSource({ plan, report, records }: HeldRun, today: Sealed): Source {
  const runId = plan.format ? report.runId : report.bundles.execution.runId;
  const source: Source = {
    runId: report.runId,
    startedAt: report.startedAt,
    plan,
    report,
    errorCode: report.error?.code,
    async *records() {
      for await (const batch of records()) yield { runId, records: batch };
    },
    withSamples: (use) => use(undefined),
  };
  return withTodaysSamples(source, today);
}
