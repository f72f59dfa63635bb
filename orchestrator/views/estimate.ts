// An estimate and its interval, as a run's report, a comparison and a history all show them.

import type { Estimate } from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../schemas/plan.js';
import type { AnalysisResult } from '../../schemas/report.js';
import type { Range } from '../core/analysis/standing.js';
import { estimateOf } from '../platform/results/estimate.js';
import { explainCode } from './causes.js';
import { formatLevel, formatOf } from './numbers.js';

export const INTERVAL_HEADING = `${formatLevel()} interval`;

/** What is estimated: a score on the metric, or a difference between two. */
interface Quantity {
  metricId?: string;
  isDifference?: boolean;
}

type Estimated = Partial<Omit<Estimate, '$typeName'>>;

export interface EstimateView {
  value: string;
  /** With whatever qualifies it, or the reason that there is none. Empty if none was asked for. */
  interval: string;
  /** For a chart. */
  plot: { estimate?: number; interval?: Range; worstCase?: Range; format(value: number): string };
}

export function viewResult(plan: Plan, result: AnalysisResult): EstimateView {
  const { metricId, controlVariantId } = result;
  return viewEstimate(plan, { metricId, isDifference: controlVariantId !== undefined }, estimateOf(result));
}

export function viewEstimate(
  plan: Plan,
  { metricId, isDifference }: Quantity,
  found: Estimated = {},
): EstimateView {
  const { score, difference, unit } = formatOf(plan, metricId);
  const { estimate, lower, upper, worstCaseLower, worstCaseUpper, partialCount } = found;
  const format = isDifference ? difference : score;
  const plot = {
    estimate,
    interval: rangeOf(lower, upper),
    worstCase: rangeOf(worstCaseLower, worstCaseUpper),
    format,
  };
  return {
    value:
      estimate === undefined
        ? '-'
        : format(estimate) + (isDifference ? unit : '') + (partialCount ? ' (partial)' : ''),
    interval: formatInterval(plot, found),
    plot,
  };
}

/** The interval over what was observed. A claim rests on the worst case, which follows it wherever it is wider. */
function formatInterval(
  { interval, worstCase, format }: EstimateView['plot'],
  { confidenceLevel, method, reasonCode }: Estimated,
): string {
  if (!interval) return reasonCode ? `none: ${explainCode(reasonCode) ?? reasonCode}` : '';
  const observed = formatRange(interval, format);
  const worst = worstCase ? formatRange(worstCase, format) : 'anything';
  const notes = [
    formatLevel(confidenceLevel) !== formatLevel() && `at ${formatLevel(confidenceLevel)}`,
    method === 'anytime-valid' && method,
    worst !== observed && `${worst} with the missing scores`,
  ].filter(Boolean);
  return observed + (notes.length > 0 ? ` (${notes.join('; ')})` : '');
}

export function formatRange({ lower, upper }: Range, format: (value: number) => string): string {
  return `${format(lower)} to ${format(upper)}`;
}

function rangeOf(lower?: number, upper?: number): Range | undefined {
  return lower === undefined || upper === undefined ? undefined : { lower, upper };
}
