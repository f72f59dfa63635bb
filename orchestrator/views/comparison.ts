// What a comparison of two runs, A and B, says.

import type {
  ComparabilityReason,
  CompareRunsResponse,
  RunDifference,
} from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../schemas/plan.js';
import { describeCohorts } from './cohorts.js';
import { viewEstimate } from './estimate.js';
import { countOf, formatCount, formatOf, nameOf } from './numbers.js';
import { explainRows, SHARED_CALLS } from './reuse.js';

const SHOWN_PATHS = 20;
const STANDINGS: Record<string, string> = {
  compatible: 'were measured alike',
  conditional: 'can be compared, with the reservations below',
  incompatible: 'cannot be compared',
};

export function viewComparability({ left, right, comparability, rows }: CompareRunsResponse) {
  const { comparabilityStatus: status = '', reasons = [], sharedExecution } = comparability ?? {};
  return {
    status,
    sentence: `A (${left?.runId}) and B (${right?.runId}) ${STANDINGS[status]}.`,
    reasons: reasons.map((reason) =>
      reason.axis === 'evidence'
        ? `in ${reason.paths.map((side) => (side === 'left' ? 'A' : 'B')).join(' and ')}, ${reason.summary}`
        : formatReason(reason),
    ),
    notes: [explainRows(rows), sharedExecution ? SHARED_CALLS : ''].filter(Boolean),
  };
}

export function formatReason({ summary, paths }: ComparabilityReason): string {
  const more = paths.length > SHOWN_PATHS ? ` and ${paths.length - SHOWN_PATHS} more` : '';
  return paths.length > 0 ? `${summary}: ${paths.slice(0, SHOWN_PATHS).join(', ')}${more}` : summary;
}

/** `name` says so where A and B are quantiles, or of capped values. */
export function viewDifference(plan: Plan, row: RunDifference) {
  const { metricId, direction } = row.metric ?? {};
  const side = (estimate: number | undefined, isPartial: boolean) =>
    viewEstimate(plan, { metricId }, { estimate, partialCount: Number(isPartial) }).value;
  return {
    name: nameOf(plan, metricId) + describeCohorts(row),
    isLowerBetter: direction === 'lower-is-better',
    left: side(row.leftMean, row.leftPartial),
    right: side(row.rightMean, row.rightPartial),
    ...viewEstimate(plan, { metricId, isDifference: true }, row.difference),
    pairs: formatCount(row.difference?.unitCount ?? 0),
  };
}

/** The samples that changed on the chosen metric. `total` also counts those that are not on this page. */
export function viewFlips(plan: Plan, { flips, differences, metricId }: CompareRunsResponse) {
  const own = differences.filter((row) => row.metric?.metricId === metricId && !describeCohorts(row));
  const regressed = own.reduce((sum, each) => sum + each.regressedSamples, 0);
  const improved = own.reduce((sum, each) => sum + each.improvedSamples, 0);
  const { score } = formatOf(plan, metricId);
  return {
    sentence: `On ${metricId}, ${countOf(regressed, 'score')} regressed and ${formatCount(improved)} improved.`,
    total: regressed + improved,
    rows: flips.map((flip) => ({ ...flip, left: score(flip.left), right: score(flip.right) })),
  };
}
