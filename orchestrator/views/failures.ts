import type { FailureGroup, Report } from '../../schemas/report.js';
import { explainFailure } from './causes.js';
import { formatCount } from './numbers.js';

export interface FailureRow {
  count: number;
  variantId: string;
  cause: string;
  exampleSampleId: string;
  /** The report's groups that it stands for. */
  groups: FailureGroup[];
}

/**
 * Each failure once, the commonest first. A report has a scoring call that failed and also each score that
 * it cost, and has one unusable reply under every metric that it spoiled. A call that the run's own end cut
 * short did not fail.
 */
export function listFailures({ failures: all, status }: Report): FailureRow[] {
  const failures = all.filter(({ code }) => code !== 'cancelled' || status.runStatus === 'completed');
  const calls = failures.filter(
    ({ stage, metricId, recovered }) => stage === 'evaluation' && !metricId && !recovered,
  );
  const alike = new Map<string, { first: FailureGroup; groups: FailureGroup[] }>();
  for (const group of failures) {
    const first = (group.metricId && calls.find((call) => isCauseOf(call, group))) || group;
    const key = JSON.stringify({ ...first, metricId: first.metricId !== undefined });
    if (!alike.has(key)) alike.set(key, { first, groups: [] });
    alike.get(key)?.groups.push(group);
  }
  return [...alike.values()]
    .map(({ first, groups }) => {
      const metricId = first.metricId && groups.map((group) => group.metricId).join(', ');
      const { count, variantId, exampleSampleId } = first;
      return { count, variantId, cause: explainFailure({ ...first, metricId }), exampleSampleId, groups };
    })
    .sort((a, b) => b.count - a.count);
}

const isCauseOf = (call: FailureGroup, { variantId, code }: FailureGroup) =>
  call.variantId === variantId && (call.code === code || code === 'judge-provider-failure');

export const FAILURE_HEADINGS = ['>Failures', 'Variant', 'Cause', 'Example'];

export const failureCells = ({ count, variantId, cause, exampleSampleId }: FailureRow): string[] => [
  formatCount(count),
  variantId,
  cause,
  exampleSampleId,
];
