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
      return { count, variantId, cause, exampleSampleId, scope: scopeOf(first, failures), groups };
    })
    .sort((a, b) => b.count - a.count);
}

/** A scoring call that failed is found by the scores that it cost, on whichever metric. */
function scopeOf(group: FailureGroup, failures: FailureGroup[]): SampleScope | undefined {
  const { stage, metricId, variantId: variant, recovered } = group;
  const isOwn = metricId !== undefined || stage === 'execution';
  const found = isOwn ? group : failures.find((gap) => gap.metricId && isCauseOf(group, gap));
  if (recovered || !found) return undefined;
  // The report gathers rare codes under this one.
  const code = found.code === 'other' ? undefined : found.code;
  const { metricId: metric } = found;
  if (!metric) return { variant, code, outcome: 'call-failed' };
  return {
    variant,
    code,
    metric,
    ...(isOwn || !code ? { unscored: metric } : { outcome: 'call-succeeded' }),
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
