import type { RowCoverage } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import { selectSamples } from '../plan/cohorts.js';
import type { Sealed } from '../plan/seal.js';
import type { Bounds } from '../statistics/estimate.js';
import { DUST } from '../statistics/strata.js';
import type { CountedStatus } from '../table/column.js';
import { compositeRows, countedStatus, emptyCoverage, type Rows } from '../table/column.js';
import type { Question } from './questions.js';

export type Columns = ReadonlyMap<string, Rows>;

/**
 * A unit's mean over its observed rows (NaN with none), and over all its rows with the missing ones at each
 * extreme.
 */
export interface Reading {
  observed: number;
  low: number;
  high: number;
}

const UNBOUNDED: Bounds = { min: -Infinity, max: Infinity };

/** Reads one metric a unit at a time, and counts every row that it meets. */
export class UnitReader {
  readonly coverage: RowCoverage = emptyCoverage();
  private readonly rows: Rows;
  private readonly bounds: Bounds;
  private readonly decides: boolean;
  private readonly included: Uint8Array | undefined;

  constructor(
    private readonly sealed: Sealed,
    columns: Columns,
    {
      metricId,
      components,
      bounds,
      cohortFilter,
      decides = false,
    }: Pick<Question, 'metricId'> & Partial<Question>,
  ) {
    this.rows = components
      ? compositeRows(
          components.map((component) => ({
            ...component,
            rows: must(columns.get(component.metric.metricId)),
          })),
        )
      : must(columns.get(metricId));
    this.bounds = bounds ?? UNBOUNDED;
    this.decides = decides;
    this.included = cohortFilter && selectSamples(sealed.cohorts, sealed.design.sampleCount, cohortFilter);
  }

  /** The mean of the samples' means. Undefined when no row of the unit applies. */
  read(
    samples: readonly number[],
    variant: number,
    onRow?: (row: Reading) => void,
    partner?: number,
  ): Reading | undefined {
    const readings: Reading[] = [];
    for (const sample of samples) {
      const reading = this.readSample(sample, variant, partner, onRow);
      if (reading) readings.push(reading);
    }
    return readings.length > 0 ? average(readings) : undefined;
  }

  /** Both sides over the same samples: one that is observed on one side only is observed on neither. */
  readPair(samples: readonly number[], variant: number, control: number): [Reading, Reading] | undefined {
    const owns: Reading[] = [];
    const bases: Reading[] = [];
    for (const sample of samples) {
      const own = this.readSample(sample, variant, control);
      const base = this.readSample(sample, control, variant);
      if (!own || !base) continue;
      if (Number.isNaN(own.observed) || Number.isNaN(base.observed))
        own.observed = base.observed = Number.NaN;
      owns.push(own);
      bases.push(base);
    }
    return owns.length > 0 ? [average(owns), average(bases)] : undefined;
  }

  /** The variant's reading, or its paired difference from the control. */
  contrast(unit: number, { variant, control }: Pick<Question, 'variant' | 'control'>): Reading | undefined {
    const samples = this.sealed.design.samplesOf(unit);
    if (control === undefined) return this.read(samples, variant);
    const pair = this.readPair(samples, variant, control);
    if (!pair) return undefined;
    const [own, base] = pair;
    const minus = (a: number, b: number) => withoutDust(a - b, Math.max(Math.abs(a), Math.abs(b)));
    return {
      observed: minus(own.observed, base.observed),
      low: minus(own.low, base.high),
      high: minus(own.high, base.low),
    };
  }

  private statusOf(coordinate: number, partner: number | undefined): CountedStatus {
    // A verdict on one variant's score has no other side that could excuse a reading.
    const isAlone = this.decides && partner === undefined;
    return countedStatus(this.rows, coordinate, isAlone ? 1 : this.sealed.design.variantCount, partner);
  }

  /** Trials are averaged here, so they never add to n. */
  private readSample(
    sample: number,
    variant: number,
    partner: number | undefined,
    onRow?: (row: Reading) => void,
  ): Reading | undefined {
    const {
      rows,
      bounds,
      coverage,
      sealed: { design },
    } = this;
    if (this.included?.[sample] === 0 || !design.runs(sample, variant)) return undefined;
    let applicable = 0;
    let observed = 0;
    let sum = 0;
    let size = 0;
    let low = 0;
    let high = 0;
    for (let trial = 0; trial < design.trials; trial++) {
      const coordinate = design.coordinate(sample, trial, variant);
      const status = this.statusOf(coordinate, partner);
      coverage.planned++;
      coverage[status]++;
      if (status === 'notApplicable') continue;
      applicable++;
      if (status !== 'observed') {
        low += bounds.min;
        high += bounds.max;
        onRow?.({ observed: Number.NaN, low: bounds.min, high: bounds.max });
        continue;
      }
      const value = rows.value(coordinate);
      const range = rows.range(coordinate);
      if (range) coverage.partial++;
      observed++;
      sum += value;
      size += Math.abs(value);
      low += range?.[0] ?? value;
      high += range?.[1] ?? value;
      onRow?.({ observed: value, low: range?.[0] ?? value, high: range?.[1] ?? value });
    }
    if (applicable === 0) return undefined;
    return {
      observed: withoutDust(sum, size) / observed,
      low: withoutDust(low, size) / applicable,
      high: withoutDust(high, size) / applicable,
    };
  }
}

function average(readings: readonly Reading[]): Reading {
  if (readings.length === 1) return must(readings[0]);
  const meanOf = (part: keyof Reading) => {
    const values = readings.map((reading) => reading[part]).filter((value) => !Number.isNaN(value));
    const sum = values.reduce((total, value) => total + value, 0);
    const size = values.reduce((total, value) => total + Math.abs(value), 0);
    return withoutDust(sum, size) / values.length;
  };
  return { observed: meanOf('observed'), low: meanOf('low'), high: meanOf('high') };
}

/**
 * What rounding leaves of terms that cancel. On an unbounded metric it would pass for a precise difference.
 */
function withoutDust(value: number, size: number): number {
  return Math.abs(value) < DUST * size && size < Infinity ? 0 : value;
}
