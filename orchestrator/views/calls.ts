// What each variant's calls came to.

import type { Plan } from '../../schemas/plan.js';
import type { Report } from '../../schemas/report.js';
import { plannedVariants } from '../platform/results/variants.js';
import { isBaseline } from './baseline.js';
import { countOf } from './numbers.js';

export function viewCalls(plan: Plan, report: Report) {
  const { status, bundles, reuse } = report;
  const isStopped = status.runStatus === 'completed' && bundles.execution.sequential !== undefined;
  const reused = reuse?.scoring.reused;
  return {
    variants: plannedVariants(report).filter(({ variantId }) => !isBaseline(plan, variantId)),
    /** What to call the planned calls that neither succeeded nor failed. */
    rest: isStopped ? 'Not needed' : 'Unfinished',
    /** The scoring's usage does not keep apart what earlier runs paid for. */
    scoringNote: reused ? `with ${countOf(reused, 'reused call')}` : undefined,
  };
}
