import type { AnalysisResult } from '../../../schemas/report.js';

/** As the API's `Estimate`. */
export function estimateOf(result: AnalysisResult) {
  const { estimate, lower, upper, worstCase, confidenceLevel, method, reasonCode } = result;
  const { unitCount = 0, plannedUnitCount = unitCount } = result;
  return {
    estimate,
    lower,
    upper,
    worstCaseLower: worstCase?.lower,
    worstCaseUpper: worstCase?.upper,
    confidenceLevel,
    method,
    unitCount,
    plannedUnitCount,
    reasonCode,
    partialCount: result.coverage?.partial ?? 0,
  };
}
