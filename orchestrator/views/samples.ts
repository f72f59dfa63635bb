// Which samples a number stands for, and what a list of samples says.

import type { SampleCounts } from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../schemas/plan.js';
import { scoreMetrics } from '../platform/results/metrics.js';
import type { TrialFilter, TrialOutcome } from '../platform/results/trial-query.js';
import { explainCode } from './causes.js';
import { formatOf } from './numbers.js';

export const NO_CLASS = '(no class)';
export const DROPPED = 'Not counted: the variant had lost the race before this sample.';

/** The samples behind a number. Each field narrows them, or says how to list them. */
export interface SampleScope {
  metric?: string;
  treatment?: string;
  control?: string;
  cohort?: string;
  /** Only the cohorts of this analysis. */
  analysis?: string;
  sample?: string;
  variant?: string;
  outcome?: TrialOutcome;
  code?: string;
  /** The metric whose score is lacking. */
  unscored?: string;
  min?: number;
  above?: number;
  max?: number;
  below?: number;
  /** A cell of a confusion matrix. */
  expected?: string;
  predicted?: string;
}

const OUTCOMES: Record<string, string> = {
  scored: 'was scored',
  'score-failed': 'has no score, because something failed',
  'call-succeeded': 'gave an output',
  'call-failed': 'had a call fail',
  'call-unfinished': 'had a call left unmade',
  'scoring-succeeded': 'had an output scored',
  'scoring-failed': 'had its scoring fail',
  'scoring-unfinished': 'was left unscored',
} satisfies Record<TrialOutcome, string>;

/** As in "new scored at least 3 and below 4". */
export function describeTrials(plan: Plan, metricId: string | undefined, filter: TrialFilter): string {
  const {
    variantId = 'a variant',
    outcome,
    code,
    unscoredMetricId,
    minScore,
    aboveScore,
    maxScore,
    belowScore,
    confusion,
  } = filter;
  const { score } = formatOf(plan, metricId);
  const ends =
    minScore === maxScore && minScore !== undefined
      ? { exactly: minScore }
      : { 'at least': minScore, above: aboveScore, 'at most': maxScore, below: belowScore };
  const range = Object.entries(ends).flatMap(([words, end]) =>
    end === undefined ? [] : `${words} ${score(end)}`,
  );
  const answer =
    confusion?.predicted === undefined ? '' : `answered ${confusion.predicted || 'no class'} and `;
  const claims = [
    outcome && OUTCOMES[outcome],
    unscoredMetricId && `has no score on ${unscoredMetricId}`,
    code && `met with ${code}${explainCode(code) ? ` (${explainCode(code)})` : ''}`,
    range.length > 0 && `scored ${range.join(' and ')}`,
    confusion && `${answer}was expected to answer ${confusion.expected}`,
  ];
  return `${variantId} ${claims.filter(Boolean).join(', and ') || 'has a trial'}`;
}

/** A ratio, such as an F1, has no value on one sample. Its samples are listed by the metric that it comes from. */
export function sampleMetricOf(plan: Plan, metricId: string | undefined): string | undefined {
  const source = plan.evaluators.find(({ ratios }) => ratios?.some((ratio) => ratio.metricId === metricId));
  const wanted = source?.metrics[0]?.metricId ?? metricId;
  return scoreMetrics(plan).find((metric) => metric.metricId === wanted)?.metricId;
}

/** The kinds of sample that a list counts, and can be narrowed to. */
export function listKinds(counts: SampleCounts | undefined, isCompared: boolean) {
  const { regressed = 0, improved = 0, unchanged = 0, failed = 0, unfinished = 0 } = counts ?? {};
  return Object.entries({
    ...(isCompared && { regressed, improved, unchanged }),
    failed,
    ...(unfinished > 0 && { unfinished }),
  }).map(([kind, count]) => ({ kind, count }));
}
