// From a count in a report to the samples behind it.

import { assertKnown, must } from '../../core/plan/checks.js';
import { gapCode, scoringStatus } from '../../core/table/coverage.js';
import type { ScoreTable } from '../../core/table/score-table.js';
import type { Result } from './result.js';
import type { Scores } from './scores.js';
import type { TrialFilter, TrialOutcome } from './trial-query.js';

type Test = (coordinate: number) => boolean;

function outcomesOf(table: ScoreTable, scores: Scores): Record<TrialOutcome, Test> {
  const { calls, design } = table;
  const scoreOf = (coordinate: number) => {
    const { sample, variant, trial } = design.locate(coordinate);
    return scores.of(sample, variant, trial);
  };
  return {
    scored: (at) => ['scored', 'partial'].includes(scoreOf(at).status),
    'score-failed': (at) => scoreOf(at).hasFailed && scores.rows.status(at) !== 'observed',
    'call-succeeded': (at) => calls.status(at) === 'observed',
    'call-failed': (at) => calls.status(at) === 'sourceUnavailable',
    'call-unfinished': (at) => calls.status(at) === 'notStarted',
    'scoring-succeeded': (at) => scoringStatus(table, at) === 'completed',
    'scoring-failed': (at) => scoringStatus(table, at) === 'failed',
    'scoring-unfinished': (at) => scoringStatus(table, at) === 'notStarted',
  };
}

/** Whether a sample has a trial that passes. `inCell` has, by coordinate, the trials of the filter's confusion cell. */
export function createTrialFilter(
  { plan, table }: Result,
  scores: Scores,
  { variantId, outcome, code, unscoredMetricId, minScore, aboveScore, maxScore, belowScore }: TrialFilter,
  inCell?: Uint8Array,
): (sample: number) => boolean {
  const { design } = table;
  const variantIds = plan.variants.map((variant) => variant.variantId);
  const outcomes: Record<string, Test> = outcomesOf(table, scores);
  if (variantId !== undefined) assertKnown(variantId, variantIds, 'variant', ['trials', 'variantId']);
  if (outcome !== undefined) assertKnown(outcome, Object.keys(outcomes), 'outcome', ['trials', 'outcome']);
  const variants = variantId === undefined ? [...variantIds.keys()] : [variantIds.indexOf(variantId)];
  if (unscoredMetricId !== undefined)
    assertKnown(unscoredMetricId, [...table.metrics.keys()], 'metric', ['trials', 'unscoredMetricId']);
  const unscored = unscoredMetricId === undefined ? undefined : table.metrics.get(unscoredMetricId);
  const columns = unscored ? [unscored] : [table.calls, ...table.metrics.values()];
  const hasRange = [minScore, aboveScore, maxScore, belowScore].some((end) => end !== undefined);

  function isInRange(sample: number, variant: number): boolean {
    const { status, value = Number.NaN } = scores.of(sample, variant);
    return (
      status !== 'not-counted' &&
      value >= (minScore ?? -Infinity) &&
      value > (aboveScore ?? -Infinity) &&
      value <= (maxScore ?? Infinity) &&
      value < (belowScore ?? Infinity)
    );
  }
  const passes: Test = (at) =>
    inCell?.[at] !== 0 &&
    (outcome === undefined || must(outcomes[outcome])(at)) &&
    (!unscored || gapCode(table, unscored, at) !== undefined) &&
    (code === undefined || columns.some((column) => column.state(at).code === code));
  const trials = [...Array(design.trials).keys()];
  return (sample) =>
    variants.some(
      (variant) =>
        design.runs(sample, variant) &&
        (!hasRange || isInRange(sample, variant)) &&
        trials.some((trial) => passes(design.coordinate(sample, trial, variant))),
    );
}
