import type { Metric } from '../../../schemas/metric.js';
import type { RowCoverage } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import { boundsOf } from '../plan/metrics.js';

/** `declined` is "not applicable" from an evaluator that saw the output. */
export type RowStatus =
  | 'notStarted'
  | 'observed'
  | 'missing'
  | 'invalid'
  | 'notApplicable'
  | 'evaluationFailed'
  | 'sourceUnavailable'
  | 'declined';

/** A status, and why it is not `observed`. */
export interface RowState {
  status: RowStatus;
  code?: string;
}

/** A service that invents a code for every call must not outgrow two bytes a row. */
const MAX_STATES = 60_000;

/** One metric's reading for each coordinate. Booleans are 0 and 1. */
export interface Rows {
  status(coordinate: number): RowStatus;
  value(coordinate: number): number;
  /** Present when only some parts of an observed value were. */
  range(coordinate: number): readonly [number, number] | undefined;
}

export type CountedStatus = Exclude<RowStatus, 'declined'>;

const isExcused = (status: RowStatus) => status === 'notApplicable' || status === 'declined';

/**
 * "Not applicable" that could depend on the output would let a variant choose what it is scored on. So it
 * counts as missing, unless the same was said of the `partner` variant, or by default of every other one.
 */
export function countedStatus(
  rows: Rows,
  coordinate: number,
  variantCount: number,
  partner?: number,
): CountedStatus {
  const status = rows.status(coordinate);
  if (status !== 'declined' && (status !== 'notApplicable' || partner === undefined)) return status;
  const first = coordinate - (coordinate % variantCount);
  const sides = partner === undefined ? Array.from({ length: variantCount }, (_, at) => at) : [partner];
  return variantCount > 1 && sides.every((side) => isExcused(rows.status(first + side)))
    ? 'notApplicable'
    : 'missing';
}

export class Column implements Rows {
  /** Those that occur. */
  readonly states: RowState[] = [{ status: 'notStarted' }];
  /** By coordinate: a position in `states`. */
  readonly stateIds: Uint16Array;
  readonly values: Float64Array;
  readonly ranges = new Map<number, [number, number]>();
  private readonly positions = new Map<string, number>();

  constructor(size: number) {
    this.stateIds = new Uint16Array(size);
    this.values = new Float64Array(size);
  }

  set(coordinate: number, state: RowState, value = 0, range?: [number, number]): void {
    this.stateIds[coordinate] = this.positionOf(state);
    this.values[coordinate] = value;
    if (range) this.ranges.set(coordinate, range);
    else if (this.ranges.size > 0) this.ranges.delete(coordinate);
  }

  state(coordinate: number): RowState {
    return must(this.states[must(this.stateIds[coordinate])]);
  }

  status(coordinate: number): RowStatus {
    return this.state(coordinate).status;
  }

  value(coordinate: number): number {
    return must(this.values[coordinate]);
  }

  range(coordinate: number): [number, number] | undefined {
    return this.ranges.size > 0 ? this.ranges.get(coordinate) : undefined;
  }

  private positionOf({ status, code }: RowState): number {
    const key = code === undefined ? status : `${status} ${code}`;
    const known = this.positions.get(key);
    if (known !== undefined) return known;
    if (this.states.length >= MAX_STATES && code && code !== 'other')
      return this.positionOf({ status, code: 'other' });
    this.positions.set(key, this.states.length);
    return this.states.push({ status, code }) - 1;
  }
}

/** A weighted mean of utilities from 0 to 1. A trial that lacks a component has no value. */
export function compositeRows(components: readonly { metric: Metric; weight: number; rows: Rows }[]): Rows {
  const parts = components.map(({ metric, weight, rows }) => {
    const { min, max } = must(boundsOf(metric));
    const utility = (value: number) =>
      (weight * (metric.direction === 'lower-is-better' ? max - value : value - min)) / (max - min);
    return { rows, utility };
  });
  const total = (term: (part: (typeof parts)[number]) => number) =>
    Math.min(
      1,
      parts.reduce((sum, part) => sum + term(part), 0),
    );
  return {
    status(coordinate) {
      const statuses = parts.map(({ rows }) => rows.status(coordinate));
      if (statuses.includes('notApplicable')) return 'notApplicable';
      return statuses.find(isExcused) ?? statuses.find((status) => status !== 'observed') ?? 'observed';
    },
    value: (coordinate) => total(({ rows, utility }) => utility(rows.value(coordinate))),
    range(coordinate) {
      if (!parts.some(({ rows }) => rows.range(coordinate))) return undefined;
      const extreme = (pick: (...values: number[]) => number) =>
        total(({ rows, utility }) =>
          pick(...(rows.range(coordinate) ?? [rows.value(coordinate)]).map(utility)),
        );
      return [extreme(Math.min), extreme(Math.max)];
    },
  };
}

export function emptyCoverage(): RowCoverage {
  return {
    planned: 0,
    observed: 0,
    partial: 0,
    missing: 0,
    notApplicable: 0,
    invalid: 0,
    evaluationFailed: 0,
    sourceUnavailable: 0,
    notStarted: 0,
  };
}
