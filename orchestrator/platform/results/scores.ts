import { must } from '../../core/plan/checks.js';
import { RELATIVE_NOISE } from '../../core/statistics/strata.js';
import type { Column } from '../../core/table/column.js';
import { countedStatus, type Rows } from '../../core/table/column.js';
import { reducerOf } from '../../core/table/reducers.js';
import type { ScoreMetric } from './metrics.js';
import type { Result } from './result.js';

export type Change = 'regressed' | 'improved' | 'unchanged';

export interface SampleScore {
  status: 'scored' | 'partial' | 'failed' | 'not-applicable' | 'not-run' | 'not-counted';
  value?: number;
  code?: string;
  scoredTrials: number;
  /** Something of a counted sample went wrong. A trial that never started did not. */
  hasFailed: boolean;
  /** A trial that would have counted never started, or was cut short by the run's end. */
  isUnfinished?: boolean;
}

/** One metric of one run. Without a metric, a completed call is all that there is to have. */
export class Scores {
  readonly rows: Rows;
  /** Where a missing score's reason is looked for. */
  private readonly causes: Column[];

  constructor(
    private readonly result: Result,
    private readonly metric: ScoreMetric | undefined,
  ) {
    const { table } = result;
    const parts = metric?.components?.map((part) => part.metric) ?? (metric ? [metric] : []);
    this.rows = metric ? table.rowsOf(metric) : table.calls;
    this.causes = [table.calls, ...parts.map(({ metricId }) => must(table.metrics.get(metricId)))];
  }

  /** Over one trial, or by default all of them. */
  of(sample: number, variant: number, trialIndex?: number): SampleScore {
    // One trial has no pass rate of its own.
    const onlyTrial = this.metric?.reducer ? undefined : trialIndex;
    const { result, rows } = this;
    const { table, plan } = result;
    if (!table.design.runs(sample, variant)) return { status: 'not-run', scoredTrials: 0, hasFailed: false };
    let [applicable, isWhole, isFailure, isLeft] = [0, true, false, false];
    const values: number[] = [];
    let code: string | undefined;
    for (let trial = onlyTrial ?? 0; trial <= (onlyTrial ?? plan.experiment.trials - 1); trial++) {
      const coordinate = table.design.coordinate(sample, trial, variant);
      const status = countedStatus(rows, coordinate, plan.variants.length);
      if (status === 'notApplicable') continue;
      applicable++;
      if (status === 'observed') {
        values.push(rows.value(coordinate));
        if (rows.range(coordinate)) [isWhole, isFailure] = [false, true];
        continue;
      }
      isWhole = false;
      const causes = this.causes.map((column) => column.state(coordinate));
      code ??= causes.find((cause) => cause.code)?.code;
      if (status !== 'notStarted' || causes[0]?.status === 'sourceUnavailable') isFailure = true;
      else isLeft = true;
    }

    const scoredTrials = values.length;
    const reduce = reducerOf(this.metric ?? {});
    const value = this.metric && scoredTrials >= (reduce.fewest ?? 1) ? reduce(values) : undefined;
    let status: SampleScore['status'];
    if (!table.counts(sample, variant)) status = 'not-counted';
    else if (applicable === 0) status = 'not-applicable';
    else if (value !== undefined) status = isWhole ? 'scored' : 'partial';
    else status = isFailure ? 'failed' : 'not-run';
    const hasFailed = isFailure && status !== 'not-counted';
    const isUnfinished = isLeft && status !== 'not-counted';
    return { status, value, code, scoredTrials: this.metric ? scoredTrials : 0, hasFailed, isUnfinished };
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
  if (Math.abs(to - from) <= RELATIVE_NOISE * Math.max(Math.abs(from), Math.abs(to)))
    return { difference: 0, change: 'unchanged' };
  const isBetter = to > from === (metric?.direction === 'higher-is-better');
  return { difference: to - from, change: isBetter ? 'improved' : 'regressed' };
}
