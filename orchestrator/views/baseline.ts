import type { Plan } from '../../schemas/plan.js';
import type { Report } from '../../schemas/report.js';
import { rankable, resultOf } from '../platform/results/ranking.js';
import { viewResult } from './estimate.js';
import { countOf, formatAge, formatCount, nameOf } from './numbers.js';

/** A baseline's outputs are the plan's first variant. This run neither called it nor paid for it. */
export const isBaseline = ({ baseline, variants }: Plan, variantId: string): boolean =>
  baseline !== undefined && variants[0]?.variantId === variantId;

/** Which run the control is, and how the rows differ from its own. Empty without a baseline. */
export function explainBaseline(
  { baseline, dataset, partial }: Plan,
  { startedAt, reuse }: Report,
): string[] {
  if (!baseline) return [];
  const { runId, submittedAt, actor, tags: { commit, branch } = {}, rows } = baseline;
  const shortCommit = commit?.replace(/^([0-9a-f]{12})[0-9a-f]{28,}$/, '$1');
  const source = [commit && `commit ${shortCommit}`, branch && `branch ${branch}`].filter(Boolean).join(', ');
  const age = formatAge(Date.parse(startedAt) - Date.parse(submittedAt));
  const { paired, added, changed, removed } = rows;
  const basis =
    !partial && (paired < dataset.sampleCount || removed > 0)
      ? ` The comparison rests on the ${countOf(paired, 'row')} that both runs answered.`
      : '';
  return [
    `The baseline is run ${runId}${source && ` (${source})`}, submitted${actor ? ` by ${actor}` : ''} ${age} before this one.`,
    added + changed + removed === 0
      ? 'No row was added, changed or removed since.'
      : `Rows since then: ${formatCount(added)} added, ${formatCount(changed)} changed, ${formatCount(removed)} removed.${basis}`,
    ...(reuse?.scoring.reused
      ? [
          `${countOf(reuse.scoring.reused, 'scoring call')} came from earlier runs. If a judge has changed since, call it again with --fresh EVALUATOR.`,
        ]
      : []),
  ];
}

/** The baseline beside this run: the rows that they share, and each one's scores. Undefined without one. */
export function viewBaseline(plan: Plan, report: Report) {
  const { baseline, dataset } = plan;
  if (!baseline) return undefined;
  const { rows } = baseline;
  const metrics = rankable(plan).flatMap((metric) => {
    const sides = report.variants.map((variant) => ({
      variantId: variant.variantId,
      ...viewResult(plan, resultOf(report, metric, variant)),
    }));
    const name = nameOf(plan, metric.metricId);
    const isLowerBetter = metric.direction === 'lower-is-better';
    return sides.some(({ plot }) => plot.estimate !== undefined) ? { name, isLowerBetter, sides } : [];
  });
  const { paired } = rows;
  const added = dataset.sampleCount - paired;
  // A row whose task has changed is on each side in a form that the other lacks.
  const removed = rows.removed + added - rows.added;
  return {
    runId: baseline.runId,
    rows: { paired, added, removed },
    metrics,
    caveat:
      added > 0
        ? 'Each is over its own rows. The differences rest only on the rows that both answered.'
        : undefined,
  };
}
