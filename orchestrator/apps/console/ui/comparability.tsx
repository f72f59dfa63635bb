import type { ComparabilityReason, Estimate } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { explainCode } from '../../../views/causes.js';
import { formatLevel } from '../../../views/numbers.js';
import { rangeOf } from '../charts/interval.js';

export function Reasons({ reasons }: { reasons: ComparabilityReason[] }) {
  return reasons.map(({ reasonCode, summary, paths }) => (
    <p key={reasonCode + paths} title={reasonCode} className="sentence">
      {summary}
      {paths.length > 0 && ': '}
      <code>{paths.join(', ')}</code>
    </p>
  ));
}

/** The interval that a claim can rest on, which allows for missing scores. */
export function describeInterval(estimate: Estimate, format: (value: number) => string): string {
  const { lower, upper, worstCaseLower, worstCaseUpper, confidenceLevel, reasonCode } = estimate;
  const range = rangeOf(worstCaseLower, worstCaseUpper);
  if (reasonCode) return `no interval: ${explainCode(reasonCode) ?? reasonCode}`;
  if (!range) return lower === undefined ? 'no interval' : 'no interval: missing scores could be anything';
  const widened = range.lower !== lower || range.upper !== upper ? ', widened for missing scores' : '';
  return `${format(range.lower)} to ${format(range.upper)} at ${formatLevel(confidenceLevel)}${widened}`;
}
