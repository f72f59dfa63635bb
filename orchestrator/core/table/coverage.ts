// What a report says of the trials, counted from the table.

import type { EvaluationBundle, ExecutionCoverage, Report } from '../../../schemas/report.js';
import { mean } from '../statistics/mean.js';
import { quantile } from '../statistics/quantile.js';
import { type Column, countedStatus } from './column.js';
import type { ScoreTable } from './score-table.js';

export type ScoringStatus = 'notStarted' | 'completed' | 'failed' | 'sourceUnavailable';

/** How a trial's scoring went as a whole. */
export function scoringStatus(table: ScoreTable, coordinate: number): ScoringStatus {
  if (!table.isScored(coordinate)) return 'notStarted';
  if (table.calls.status(coordinate) !== 'observed') return 'sourceUnavailable';
  let worst: ScoringStatus = 'completed';
  for (const column of table.metrics.values()) {
    const status = column.status(coordinate);
    if (status === 'evaluationFailed') return 'failed';
    if (status === 'sourceUnavailable') worst = status;
  }
  return worst;
}

/** With `isCensored`, the trials that did not start are put down to the budget. */
export function executionCoverage(
  table: ScoreTable,
  isCensored: boolean,
  variant?: number,
): ExecutionCoverage {
  const counts = { succeeded: 0, failed: 0, cancelled: 0 };
  let planned = 0;
  table.design.forEachTrial((coordinate) => {
    planned++;
    if (!table.isExecuted(coordinate)) return;
    const status = table.calls.status(coordinate);
    counts[status === 'observed' ? 'succeeded' : status === 'notStarted' ? 'cancelled' : 'failed']++;
  }, variant);
  const started = counts.succeeded + counts.failed + counts.cancelled;
  const rest = planned - started;
  return {
    planned,
    started,
    ...counts,
    budgetCensored: isCensored ? rest : 0,
    notStarted: isCensored ? 0 : rest,
  };
}

export function evaluationCoverage(table: ScoreTable): EvaluationBundle['coverage'] {
  const counts = {
    planned: table.design.trialCount,
    notStarted: 0,
    completed: 0,
    failed: 0,
    sourceUnavailable: 0,
  };
  table.design.forEachTrial((coordinate) => counts[scoringStatus(table, coordinate)]++);
  return counts;
}

/** Over the successful calls whose time is known exactly. */
export function summarizeLatency(
  { design, calls }: ScoreTable,
  variant: number,
): Report['variants'][number]['latencyMs'] {
  const times = new Float64Array(design.sampleCount * design.trials);
  let [count, untimed] = [0, 0];
  design.forEachTrial((coordinate) => {
    if (calls.status(coordinate) !== 'observed' || calls.range(coordinate)) return;
    const time = calls.value(coordinate);
    if (Number.isNaN(time)) untimed++;
    else times[count++] = time;
  }, variant);
  if (count === 0) return undefined;
  const sorted = times.subarray(0, count).sort();
  const round = (ms: number) => Math.round(ms * 100) / 100;
  const at = (probability: number) => round(quantile(sorted, probability));
  return {
    mean: round(mean(sorted)),
    p50: at(0.5),
    p95: at(0.95),
    max: at(1),
    ...(untimed > 0 && { untimed }),
  };
}

/** Why a score is lacking although its call succeeded. Undefined for any other. */
export function gapCode(
  { design, calls }: ScoreTable,
  column: Column,
  coordinate: number,
): string | undefined {
  const { code } = column.state(coordinate);
  if (code === undefined || calls.status(coordinate) !== 'observed') return undefined;
  return countedStatus(column, coordinate, design.variantCount) === 'notApplicable' ? undefined : code;
}

export function forEachGap(
  table: ScoreTable,
  visit: (coordinate: number, metricId: string, code: string) => void,
): void {
  for (const [metricId, column] of table.metrics) {
    table.design.forEachTrial((coordinate) => {
      const code = gapCode(table, column, coordinate);
      if (code !== undefined) visit(coordinate, metricId, code);
    });
  }
}
