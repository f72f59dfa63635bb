import type { AnalysisResult } from '../../../schemas/report.js';

/** As with a verdict, a claim must hold whatever the missing readings were. */
export function changeOf(result: AnalysisResult): 'regressed' | 'improved' | 'unclear' | 'unknown' {
  const { worstCase, direction, bounds, method } = result;
  if (!worstCase || (worstCase.lower <= 0 && worstCase.upper >= 0))
    return mayHideRegression(result) ? 'unknown' : 'unclear';
  if (worstCase.lower > 0 !== (direction === 'higher-is-better')) return 'regressed';
  // One rare value that the samples missed could undo any gain in an unbounded mean.
  return bounds || method === 'order-statistics' ? 'improved' : 'unclear';
}

/** Whether the interval, moved as far as the missing readings can move it, lies on the worse side. */
function mayHideRegression({ lower, upper, worstCase, direction, coverage }: AnalysisResult): boolean {
  if (!worstCase || lower === undefined || upper === undefined)
    return (
      coverage !== undefined &&
      coverage.observed - coverage.partial + coverage.notApplicable < coverage.planned
    );
  return direction === 'higher-is-better'
    ? upper < lower - worstCase.lower
    : lower + worstCase.upper - upper > 0;
}
