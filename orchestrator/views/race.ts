// How a race for the best variant stands.

import type { Entrant } from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../schemas/plan.js';
import type { Report } from '../../schemas/report.js';
import { unitOf } from './coverage.js';
import { countOf, formatCount, formatOf, nameOf } from './numbers.js';

/** Undefined until something has been scored. Without a report, the race is still on. */
export function viewRace(plan: Plan, entrants: Entrant[], report?: Report) {
  const units = Math.max(0, ...entrants.map(({ points }) => points.at(-1)?.units ?? 0));
  if (plan.decision?.decisionKind !== 'best-variant' || units === 0) return undefined;
  const { metricId } = plan.decision;
  const { score } = formatOf(plan, metricId);
  const unit = unitOf(plan);
  const left = entrants.filter(({ droppedAfter }) => droppedAfter === undefined).length;
  const standingOf = ({ variantId, droppedAfter }: Entrant) =>
    variantId === report?.decision?.winner
      ? 'winner'
      : droppedAfter !== undefined
        ? `dropped after ${countOf(droppedAfter, unit)}`
        : report
          ? 'stayed to the end'
          : 'still in';
  return {
    sentence: `${left} of ${entrants.length} variants left after ${formatCount(units)} of ${countOf(plan.work.units, unit)}`,
    xLabel: `${unit}s so far`.replace(/^./, (first) => first.toUpperCase()),
    yLabel: `Mean of ${nameOf(plan, metricId)} so far`,
    format: score,
    entrants: entrants.map((entrant) => {
      const mean = entrant.points.at(-1)?.mean;
      return { ...entrant, value: mean === undefined ? '-' : score(mean), standing: standingOf(entrant) };
    }),
  };
}
