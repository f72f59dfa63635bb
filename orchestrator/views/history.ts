// What a contract's history says.

import type { HistoryRun, Partition } from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../schemas/plan.js';
import { must } from '../core/plan/checks.js';
import { formatReason } from './comparison.js';
import { viewEstimate } from './estimate.js';
import { qualifierOf } from './numbers.js';

export const runsOf = ({ measurements }: Partition) => measurements.flatMap(({ runs }) => runs);

export const findEstimate = ({ estimates }: HistoryRun, analysisId: string | undefined) =>
  estimates.find((each) => each.analysisId === analysisId);

/** The analysis to show unless one is chosen: the latest run's deciding one, or else its first difference. */
export function leadingAnalysisId(runs: HistoryRun[]): string | undefined {
  const leading = (run: HistoryRun) =>
    findEstimate(run, run.decisionAnalysisId) ??
    run.estimates.find(({ controlVariantId }) => controlVariantId !== undefined) ??
    run.estimates[0];
  return runs.map(leading).findLast(Boolean)?.analysisId;
}

/** One analysis over the runs of a partition, oldest first. */
export function viewPartition(plan: Plan, partition: Partition, analysisId: string | undefined) {
  const runs = runsOf(partition);
  const latest = runs.map((run) => findEstimate(run, analysisId)).findLast(Boolean);
  return {
    heading: (analysisId ?? 'Estimate') + qualifierOf(plan, latest?.metricId, latest?.estimate?.method),
    breakReasons: partition.breakReasons.map(formatReason),
    notices: runs.flatMap(({ notices }) => notices),
    measurements: partition.measurements.map(({ executionRunId, runs: own }) => ({
      executionRunId,
      rows: own.map((entry) => viewRow(plan, entry, executionRunId, analysisId)),
    })),
  };
}

function viewRow(plan: Plan, entry: HistoryRun, executionRunId: string, analysisId: string | undefined) {
  const { decisionAnalysisId = analysisId, comparabilityStatus, reasons } = entry;
  const { metricId, controlVariantId, estimate } = findEstimate(entry, analysisId) ?? {};
  const run = must(entry.run);
  return {
    run,
    ...viewEstimate(plan, { metricId, isDifference: controlVariantId !== undefined }, estimate),
    comparabilityStatus,
    reasons: reasons.map(formatReason),
    notes: [
      decisionAnalysisId === analysisId ? '' : `the verdict is on ${decisionAnalysisId}`,
      executionRunId === run.runId ? '' : `one measurement with ${executionRunId}`,
    ].filter(Boolean),
  };
}
