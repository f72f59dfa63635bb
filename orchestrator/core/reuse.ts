import { refuse } from '../../schemas/errors.js';
import type { ReuseDepth } from '../../schemas/event.js';
import type { Plan } from '../../schemas/plan.js';
import type { Stage } from '../../schemas/record.js';
import type { Report } from '../../schemas/report.js';
import { differingPaths, listPaths } from './differences.js';
import { stageInputs } from './plan/stages.js';
import type { EvidenceStore } from './ports.js';

const REUSABLE = ['execution', 'evaluation', 'analysis'] as const;
type ReusableStage = (typeof REUSABLE)[number];

export const REUSE_INVALID = 'EVAL_RUNTIME_REUSE_INVALID';

/** A finished run, with the evidence of each stage wherever that stage was really run. */
export interface ReuseSource {
  plan: Plan;
  report: Report;
  records(stage: Stage): ReturnType<EvidenceStore['read']>;
}

export interface Reuse {
  source: ReuseSource;
  depth: ReuseDepth;
}

/** Whether a stage is taken whole from the earlier run. */
export function reuses<R extends Pick<Reuse, 'depth'>>(
  reuse: R | undefined,
  stage: ReusableStage,
): reuse is R {
  return (
    reuse !== undefined &&
    reuse.depth !== 'failed-calls' &&
    REUSABLE.indexOf(reuse.depth) >= REUSABLE.indexOf(stage)
  );
}

/**
 * The execution that a run's numbers go back to.
 * Runs that share it are one measurement, however they were scored or retried.
 */
export function measurementOf({ bundles: { execution }, bundleDigests }: Report): {
  runId: string;
  bundleDigest: string;
} {
  return execution.retried?.first ?? { runId: execution.runId, bundleDigest: bundleDigests.execution };
}

/**
 * The depth asked for, or by default the deepest that holds.
 * Refuses, naming the fields, when it does not hold.
 */
export function chooseDepth(
  plan: Plan,
  source: Pick<ReuseSource, 'plan' | 'report'>,
  wanted?: ReuseDepth,
): ReuseDepth {
  const needed = wanted === undefined || wanted === 'failed-calls' ? 'execution' : wanted;
  let deepest: ReusableStage = 'execution';
  for (const stage of REUSABLE) {
    const obstacle = obstacleTo(stage, plan, source);
    if (obstacle === undefined) deepest = stage;
    else if (REUSABLE.indexOf(stage) > REUSABLE.indexOf(needed)) break;
    else {
      const message = `the ${stage} of run "${source.report.runId}" cannot be reused: ${obstacle}`;
      refuse([], message, 'reuse-invalid', REUSE_INVALID);
    }
  }
  return wanted ?? deepest;
}

function obstacleTo(
  stage: ReusableStage,
  plan: Plan,
  { plan: earlier, report }: Pick<ReuseSource, 'plan' | 'report'>,
): string | undefined {
  const { execution, evaluation } = report.bundles;
  if (plan.digests[`${stage}PlanDigest`] !== earlier.digests[`${stage}PlanDigest`]) {
    return `it would differ in ${listPaths(differingPaths(stageInputs(earlier)[stage], stageInputs(plan)[stage]))}; restore that, or run afresh`;
  }
  const status = stage === 'analysis' ? report.status.runStatus : report.bundles[stage].bundleStatus;
  if (status !== 'completed') return `it ended as ${status}; run afresh`;
  if (stage !== 'execution' && evaluation.coverage.notStarted > execution.coverage.notStarted)
    return 'it was never scored';
  return undefined;
}
