import type { ComparabilityReason, Estimate } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { explainCode } from '../../../views/causes.js';
import { formatLevel } from '../../../views/numbers.js';

/** With whatever qualifies it: its level, its method, and the room that missing scores leave. */
export function formatInterval(estimate: Estimate | undefined, format: (value: number) => string): string {
  const { lower, upper, worstCaseLower, worstCaseUpper, confidenceLevel, method, reasonCode } =
    estimate ?? {};
  if (lower === undefined || upper === undefined)
    return reasonCode ? `none: ${explainCode(reasonCode) ?? reasonCode}` : '';
  const range = (from: number, to: number) => `${format(from)} to ${format(to)}`;
  const worst =
    worstCaseLower === undefined || worstCaseUpper === undefined
      ? 'anything'
      : range(worstCaseLower, worstCaseUpper);
  const notes = [
    formatLevel(confidenceLevel) !== formatLevel() && `at ${formatLevel(confidenceLevel)}`,
    method === 'anytime-valid' && method,
    worst !== range(lower, upper) && `${worst} with the missing scores`,
  ].filter(Boolean);
  return range(lower, upper) + (notes.length > 0 ? ` (${notes.join('; ')})` : '');
}

const SHOWN_PATHS = 20;

export function formatReason({ summary, paths }: Pick<ComparabilityReason, 'summary' | 'paths'>): string {
  const more = paths.length > SHOWN_PATHS ? ` and ${paths.length - SHOWN_PATHS} more; see --json` : '';
  return paths.length > 0 ? `${summary}: ${paths.slice(0, SHOWN_PATHS).join(', ')}${more}` : summary;
}
