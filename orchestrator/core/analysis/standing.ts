// What a decision and those who explain it must agree on.
import type { DecisionSpec } from '../../../schemas/analysis.js';
import type { AnalysisResult } from '../../../schemas/report.js';

export type Criterion = Extract<DecisionSpec, { decisionKind: 'comparison-family' }>['criteria'][number];
export type Range = NonNullable<AnalysisResult['worstCase']>;

export const UNBOUNDED: Range = { lower: -Infinity, upper: Infinity };

/** Whether a range lies wholly outside what a family's criterion allows, wholly inside, or across a limit. */
export function standingOf(
  { minimumEffect = -Infinity, maximumEffect = Infinity }: Criterion,
  { lower, upper }: Range = UNBOUNDED,
): 'broken' | 'met' | 'uncertain' {
  if (upper < minimumEffect || lower > maximumEffect) return 'broken';
  return lower < minimumEffect || upper > maximumEffect ? 'uncertain' : 'met';
}

export function blocksRelease(verdict: string | null | undefined): boolean {
  return verdict === 'REGRESSION' || verdict === 'BLOCK';
}

/** Undefined without a decision, and for one that picks a variant. */
export const decidingAnalysisId = (decision: DecisionSpec | undefined): string | undefined =>
  decision && 'analysisId' in decision ? decision.analysisId : undefined;
