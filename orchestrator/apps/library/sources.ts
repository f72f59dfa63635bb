import type { Contract } from '../../../schemas/contract.js';
import { refuse } from '../../../schemas/errors.js';
import type { ReuseDepth } from '../../../schemas/event.js';
import type { Baseline } from '../../core/plan/baseline.js';
import { must } from '../../core/plan/checks.js';
import type { Sealed } from '../../core/plan/seal.js';
import type { Shelf } from '../../core/ports.js';
import type { Reused } from '../../core/reuse/build-on.js';
import { buildOn, REUSE_INVALID, withSources } from '../../core/reuse/build-on.js';
import { withTodaysSamples } from '../../core/reuse/format-1.js';
import { openBaseline } from '../../core/reuse/open-baseline.js';
import type { Source } from '../../core/reuse/source.js';
import { systemRuntime } from '../../platform/runtime/runtime.js';
import { type EvaluationResult, type ExecutedEvaluation, sourceOf } from './result.js';

export type Earlier = EvaluationResult | ExecutedEvaluation;

/** Earlier results to take calls from. */
export interface ReuseOptions {
  from?: readonly Earlier[];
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
  const sources = from.map((handle) => withTodaysSamples(toSource(handle), own));
  const sealed = withSources(own, sources, { depth: retryFailed ? 'failed-calls' : depth, fresh });
  return {
    sealed,
    reused: await buildOn(sealed, sources, { shelf: memoryShelf(), runtime: systemRuntime, depth }),
  };
}

export const openAsBaseline = (handle: Earlier, contract: Contract, rescore?: string[]): Promise<Baseline> =>
  openBaseline(toSource(handle), contract, memoryShelf(), systemRuntime, rescore);

function memoryShelf(): Shelf {
  const texts: string[] = [];
  return { put: (text) => texts.push(text) - 1, get: (place) => must(texts[place]) };
}

function toSource(handle: Earlier): Source {
  const { plan, report, tags, records, samples } = sourceOf(handle, REUSE_INVALID);
  const runId = plan.format ? report.runId : report.bundles.execution.runId;
  return {
    tags,
    runId: report.runId,
    startedAt: report.startedAt,
    plan,
    report,
    errorCode: report.error?.code,
    async *records() {
      for await (const batch of records()) yield { runId, records: batch };
    },
    async withSamples(use) {
      const lines: string[] = [];
      for await (const line of samples?.() ?? []) lines.push(line);
      return use(samples && { length: lines.length, at: (index) => JSON.parse(must(lines[index])) });
    },
  };
}
