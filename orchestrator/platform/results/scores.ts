import { must } from '../../core/plan/checks.js';
import { DUST } from '../../core/statistics/strata.js';
import { compositeRows, countedStatus, type Rows } from '../../core/table/column.js';
import type { ScoreMetric } from './metrics.js';
import type { Result } from './result.js';
import type { Cells, Outcome, ScoreTable } from './score-table.js';

export type Change = 'regressed' | 'improved' | 'unchanged';

export interface SampleScore {
  status: 'scored' | 'partial' | 'failed' | 'not-applicable' | 'not-run' | 'not-counted';
  value?: number;
  code?: string;
  scoredTrials: number;
  /** Something of a counted sample went wrong. A trial that never started did not. */
  hasFailed: boolean;
}

export function isAssigned({ assignment }: ScoreTable, sample: number, variant: number): boolean {
  return !assignment || assignment[sample] === variant;
}

export function coordinateOf({ plan }: Result, sample: number, trial: number, variant: number): number {
  return (sample * plan.experiment.trials + trial) * plan.variants.length + variant;
}

export function outcomeOf({ outcomes }: ScoreTable, cells: Cells, coordinate: number): Outcome {
  return must(outcomes[must(cells.outcomes[coordinate])]);
}

/** One metric of one run. Without a metric, a completed call is all that there is to have. */
export class Scores {
  readonly rows: Rows;
  /** Where a missing score's reason is looked for. */
  private readonly causes: Cells[];

  constructor(
    private readonly result: Result,
    private readonly metric: ScoreMetric | undefined,
  ) {
    const { table } = result;
    const cellsOf = ({ metricId }: { metricId: string }) => must(table.metrics.get(metricId));
    const rowsOf = (cells: Cells): Rows => ({
      status: (coordinate) => outcomeOf(table, cells, coordinate).status,
      value: (coordinate) => must(cells.values[coordinate]),
      range: (coordinate) => cells.ranges.get(coordinate),
    });
    const parts = metric?.components?.map((part) => ({ ...part, rows: rowsOf(cellsOf(part.metric)) }));
    this.rows = parts ? compositeRows(parts) : rowsOf(metric ? cellsOf(metric) : table.calls);
    this.causes = [
      table.calls,
      ...(parts?.map((part) => part.metric) ?? (metric ? [metric] : [])).map(cellsOf),
    ];
  }

  /** Over one trial, or by default all of them. */
  of(sample: number, variant: number, onlyTrial?: number): SampleScore {
    const { result, rows } = this;
    const { table, plan } = result;
    if (!isAssigned(table, sample, variant)) return { status: 'not-run', scoredTrials: 0, hasFailed: false };
    let [applicable, scoredTrials, sum, isWhole, isFailure] = [0, 0, 0, true, false];
    let code: string | undefined;
    for (let trial = onlyTrial ?? 0; trial <= (onlyTrial ?? plan.experiment.trials - 1); trial++) {
      const coordinate = coordinateOf(result, sample, trial, variant);
      const status = countedStatus(rows, coordinate, plan.variants.length);
      if (status === 'notApplicable') continue;
      applicable++;
      if (status === 'observed') {
        scoredTrials++;
        sum += rows.value(coordinate);
        if (rows.range(coordinate)) [isWhole, isFailure] = [false, true];
        continue;
      }
      isWhole = false;
      const causes = this.causes.map((cells) => outcomeOf(table, cells, coordinate));
      code ??= causes.find((cause) => cause.code)?.code;
      isFailure ||= status !== 'notStarted' || causes[0]?.status === 'sourceUnavailable';
    }

    const value = this.metric && scoredTrials > 0 ? sum / scoredTrials : undefined;
    let status: SampleScore['status'];
    if (!table.counted[sample]) status = 'not-counted';
    else if (applicable === 0) status = 'not-applicable';
    else if (value !== undefined) status = isWhole ? 'scored' : 'partial';
    else status = isFailure ? 'failed' : 'not-run';
    const hasFailed = isFailure && status !== 'not-counted';
    return { status, value, code, scoredTrials: this.metric ? scoredTrials : 0, hasFailed };
  }
}

/** Only whole scores are compared: a failure is never a regression. */
export function contrast(
  metric: ScoreMetric | undefined,
  before: SampleScore | undefined,
  after: SampleScore | undefined,
): { difference: number; change: Change } | undefined {
  if (before?.status !== 'scored' || after?.status !== 'scored') return undefined;
  const [from, to] = [must(before.value), must(after.value)];
  // The same trials, added in another order, differ in their last bits.
  if (Math.abs(to - from) <= DUST * Math.max(Math.abs(from), Math.abs(to)))
    return { difference: 0, change: 'unchanged' };
  const isBetter = to > from === (metric?.direction === 'higher-is-better');
  return { difference: to - from, change: isBetter ? 'improved' : 'regressed' };
}
