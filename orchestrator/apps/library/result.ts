import { EvalmeshError } from '../../../schemas/errors.js';
import type { RunStatus } from '../../../schemas/event.js';
import type { Plan, Tags } from '../../../schemas/plan.js';
import type { EvidenceRecord, Stage } from '../../../schemas/record.js';
import { callsIn, standsIn } from '../../../schemas/record.js';
import type { Report } from '../../../schemas/report.js';
import type { EvidenceStore } from '../../core/ports.js';
import { type Ranking, rankVariants } from '../../platform/results/ranking.js';

/** A finished run as the library holds it. */
export interface HeldRun {
  plan: Plan;
  report: Report;
  tags?: Tags;
  /** As lines of JSON. Absent for a result that format 1 saved. */
  samples?: () => AsyncIterable<string>;
  records: EvidenceStore['read'];
}

export interface EvaluationResult {
  runId: string;
  status: RunStatus;
  planDigest: string;
  plan: Plan;
  report: Report;
  analysisResults: Report['analyses'];
  decision?: Report['decision'];
  /** With three or more variants: the best first, with cost and latency. */
  ranking?: Ranking;
  error?: Report['error'];
  /** A stage's gold: its calls and, for the evaluation, each trial's scores. */
  records(stage: Stage): AsyncIterable<EvidenceRecord>;
}

/** The first stage alone, to be scored later. */
export interface ExecutedEvaluation extends Pick<EvaluationResult, 'runId' | 'status' | 'error' | 'records'> {
  executionPlanDigest: string;
  executionInputDigest: string;
  bundle: Report['bundles']['execution'] & { bundleDigest: string };
  bundleOrigin: 'runtime' | 'store';
}

/**
 * Only what came from a run or a verified load is in here, so a copy or an edit can be neither saved nor
 * reused.
 */
const sources = new WeakMap<object, HeldRun>();

export function sourceOf(handle: EvaluationResult | ExecutedEvaluation, code: string): HeldRun {
  const source = sources.get(handle);
  if (!source)
    throw new EvalmeshError(
      code,
      'This did not come from a run or a verified load; pass the original object, not a copy.',
    );
  return source;
}

export function toResult(source: HeldRun): EvaluationResult {
  const report = structuredClone(source.report);
  const { planDigest, analyses: analysisResults, decision } = report;
  const ranking = rankVariants(source.plan, report);
  return register(
    {
      ...common(source),
      planDigest,
      plan: structuredClone(source.plan),
      report,
      analysisResults,
      decision,
      ranking,
    },
    source,
  );
}

export function toExecuted(
  source: HeldRun,
  bundleOrigin: ExecutedEvaluation['bundleOrigin'],
): ExecutedEvaluation {
  const { executionPlanDigest, executionInputDigest } = source.plan.digests;
  const { bundles, bundleDigests } = structuredClone(source.report);
  const bundle = { ...bundles.execution, bundleDigest: bundleDigests.execution };
  return register(
    { ...common(source), executionPlanDigest, executionInputDigest, bundle, bundleOrigin },
    source,
  );
}

function register<T extends object>(handle: T, source: HeldRun): T {
  sources.set(handle, source);
  return handle;
}

function common(source: HeldRun): Pick<EvaluationResult, 'runId' | 'status' | 'error' | 'records'> {
  const { runId, status, error } = source.report;
  return {
    runId,
    status: status.runStatus,
    error: error && { ...error },
    async *records(stage) {
      for await (const batch of source.records()) {
        for (const { text } of batch) {
          const record: EvidenceRecord = JSON.parse(text);
          if (!standsIn(stage, record)) continue;
          yield* callsIn(record);
          if (record.recordKind === 'score') yield { ...record, reusedCalls: undefined };
        }
      }
    },
  };
}
