import type { DecisionSpec, EvidenceStatus } from '../../../schemas/analysis.js';
import type { AnalysisResult, Decision, Report } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import { isMostlyCapped } from './all-wrong.js';
import type { Choice } from './best-variant.js';
import type { Open } from './needs.js';
import { needsOf } from './needs.js';
import { blocksRelease, type Range, standingOf, UNBOUNDED } from './standing.js';

type Results = Readonly<Record<string, AnalysisResult>>;
type Ruling = Omit<Decision, 'analysisId'>;

const EVIDENCE_ORDER: EvidenceStatus[] = ['unresolvable', 'partial', 'complete'];

const decided = (verdict: Decision['verdict'], reason: string): Ruling => ({
  decisionStatus: 'decided',
  verdict,
  reasonCodes: [reason],
});
const undecided = (...reasonCodes: string[]): Ruling => ({ decisionStatus: 'not-decided', reasonCodes });

export interface Circumstances {
  evidenceStatus: EvidenceStatus;
  /** The run's own reasons to withhold a verdict. */
  gates: readonly string[];
  /** From `findVacuous`. */
  allWrong: readonly string[];
  variants: Report['variants'];
}

function reasonsToWithhold(
  { minimumEvidenceStatus = 'unresolvable' }: DecisionSpec,
  { evidenceStatus, gates }: Circumstances,
): string[] {
  const isShort = EVIDENCE_ORDER.indexOf(evidenceStatus) < EVIDENCE_ORDER.indexOf(minimumEvidenceStatus);
  return isShort ? [...gates, 'decision-evidence-gate-failed'] : [...gates];
}

export function decideWinner(
  spec: Extract<DecisionSpec, { decisionKind: 'best-variant' }>,
  variantIds: readonly string[],
  { winner, contenders, lacksData }: Choice,
  circumstances: Circumstances,
): Decision {
  const names = contenders.map((variant) => must(variantIds[variant]));
  const analysisId = `${spec.metricId}:${names[0]}`;
  const reasons = reasonsToWithhold(spec, circumstances);
  if (reasons.length === 0 && circumstances.allWrong.includes(spec.metricId))
    reasons.push('decision-nothing-passed');
  if (winner !== undefined && isMostlyCapped(circumstances.variants, variantIds[winner], spec.metricId))
    reasons.push('decision-mostly-capped');
  if (reasons.length > 0) return { analysisId, ...undecided(...reasons.sort()) };
  if (winner !== undefined)
    return {
      analysisId,
      contenders: names,
      winner: variantIds[winner],
      ...decided('WINNER', 'best-variant-found'),
    };
  return {
    analysisId,
    contenders: names,
    ...undecided(lacksData ? 'decision-missing-data' : 'best-variant-uncertain'),
  };
}

export function decide(
  spec: Exclude<DecisionSpec, { decisionKind: 'best-variant' }>,
  results: Results,
  circumstances: Circumstances,
): Decision {
  const { analysisId } = spec;
  const { allWrong } = circumstances;
  const selected = must(results[analysisId]);
  const reasons = reasonsToWithhold(spec, circumstances);
  if (selected.reasonCode) reasons.push('decision-analysis-result-unavailable', selected.reasonCode);
  if (reasons.length > 0) return { analysisId, ...undecided(...reasons.sort()) };

  // A verdict must hold whatever the missing readings were, so it is read from the worst case.
  const judge = (view: (result: AnalysisResult) => Range) =>
    spec.decisionKind === 'analysis'
      ? judgeInterval(spec, selected, view(selected))
      : judgeFamily(spec, results, view);
  const outcome = judge(({ worstCase }) => worstCase ?? UNBOUNDED);
  const members = (selected.memberIds ?? [analysisId]).map((memberId) => must(results[memberId]));
  if (outcome.decisionStatus === 'decided') {
    // Under a margin, two systems that are never right would pass as the same.
    const passes = !blocksRelease(outcome.verdict);
    const isVacuous = passes && members.some(({ metricId }) => allWrong.includes(must(metricId)));
    if (isVacuous) return { analysisId, ...undecided('decision-nothing-passed') };
    const isHidden =
      passes &&
      members.some(({ variantId, metricId }) => isMostlyCapped(circumstances.variants, variantId, metricId));
    return { analysisId, ...(isHidden ? undecided('decision-mostly-capped') : outcome) };
  }
  const asObserved = judge(({ lower, upper }) => ({ lower: must(lower), upper: must(upper) }));
  if (asObserved.decisionStatus === 'decided' || members.some(({ worstCase }) => !worstCase))
    return { analysisId, ...undecided('decision-missing-data') };
  return { analysisId, ...outcome };
}

function judgeInterval(
  { threshold = 0, equivalence = 0 }: Extract<DecisionSpec, { decisionKind: 'analysis' }>,
  result: AnalysisResult,
  { lower, upper }: Range,
): Ruling {
  const [floor, ceiling] = [threshold - equivalence, threshold + equivalence];
  const higherIsBetter = result.direction === 'higher-is-better';
  if (lower > ceiling)
    return higherIsBetter
      ? decided('PROGRESS', 'interval-above-progress-boundary')
      : decided('REGRESSION', 'interval-above-regression-boundary');
  if (upper < floor)
    return higherIsBetter
      ? decided('REGRESSION', 'interval-below-regression-boundary')
      : decided('PROGRESS', 'interval-below-progress-boundary');
  if (equivalence > 0 && lower >= floor && upper <= ceiling)
    return decided('NOISE', 'interval-within-equivalence-margin');
  return {
    ...undecided('interval-overlaps-decision-boundary'),
    verdict: 'NOISE',
    ...needsOf([[result, [floor, ceiling]]]),
  };
}

function judgeFamily(
  { criteria }: Extract<DecisionSpec, { decisionKind: 'comparison-family' }>,
  results: Results,
  view: (result: AnalysisResult) => Range,
): Ruling {
  const needs: Open[] = [];
  for (const criterion of criteria) {
    const { analysisId, minimumEffect = -Infinity, maximumEffect = Infinity } = criterion;
    const result = must(results[analysisId]);
    const standing = standingOf(criterion, view(result));
    if (standing === 'broken') return decided('BLOCK', 'family-criterion-unacceptable');
    if (standing === 'uncertain') needs.push([result, [minimumEffect, maximumEffect]]);
  }
  if (needs.length === 0) return decided('RELEASE', 'all-family-criteria-acceptable');
  return {
    ...undecided('family-criterion-uncertain'),
    ...needsOf(needs),
  };
}
