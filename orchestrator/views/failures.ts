import type { FailureGroup, Report } from '../../schemas/report.js';
import { explainFailure } from './causes.js';
import { formatCount } from './numbers.js';
import type { SampleScope } from './samples.js';

export interface FailureRow {
  count: number;
  variantId: string;
  cause: string;
  exampleSampleId: string;
  /** Absent where a retry succeeded, which leaves no mark on a sample's scores. */
  scope?: SampleScope;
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
      const cause = explainFailure({ ...first, metricId });
      return { count, variantId, cause, exampleSampleId, scope: scopeOf(groups), groups };
    })
    .sort((a, b) => b.count - a.count);
}

/** A scoring call that failed is found by the scores that it cost. */
function scopeOf(groups: FailureGroup[]): SampleScope | undefined {
  const found = groups.find(
    ({ stage, metricId, recovered }) => !recovered && (metricId || stage === 'execution'),
  );
  if (!found) return undefined;
  const { variantId: variant, metricId: metric, code } = found;
  // The report gathers rare codes under this one.
  return {
    variant,
    metric,
    outcome: metric ? 'call-succeeded' : 'call-failed',
    code: code === 'other' ? undefined : code,
  };
}

const isCauseOf = (call: FailureGroup, { variantId, code }: FailureGroup) =>
  call.variantId === variantId &&
  (call.code === code || code === (call.simulatedUser ? 'simulated-user-failed' : 'judge-provider-failure'));

export const FAILURE_HEADINGS = ['>Failures', 'Variant', 'Cause', 'Example'];

export const failureCells = ({ count, variantId, cause, exampleSampleId }: FailureRow): string[] => [
  formatCount(count),
  variantId,
  cause,
  exampleSampleId,
];
