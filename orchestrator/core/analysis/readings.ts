import type { RowCoverage } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import { selectSamples } from '../plan/cohorts.js';
import type { Bounds } from '../statistics/estimate.js';
import type { CountedStatus } from '../table/column.js';
import { countedStatus, emptyCoverage, type Rows } from '../table/column.js';
import type { Reducer } from '../table/reducers.js';
import { meanOfTrials, withoutNoise } from '../table/reducers.js';
import type { ScoreTable } from '../table/score-table.js';
import type { Question } from './questions.js';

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
  private readonly bounds: Bounds;
  private readonly included: Uint8Array | undefined;

  constructor(
    private readonly table: ScoreTable,
    private readonly question: Pick<Question, 'metricId'> & Partial<Question>,
    private readonly rows: Rows = table.rowsOf(question),
  ) {
    const { bounds = UNBOUNDED, cohortFilter } = question;
    this.bounds = bounds;
    this.included = cohortFilter && selectSamples(table.cohorts, table.design.sampleCount, cohortFilter);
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
    const samples = this.table.design.samplesOf(unit);
    if (control === undefined) return this.read(samples, variant);
    const pair = this.readPair(samples, variant, control);
    if (!pair) return undefined;
    const [own, base] = pair;
    if (this.question.pairwise) return own;
    const minus = (a: number, b: number) => withoutNoise(a - b, Math.max(Math.abs(a), Math.abs(b)));
    return {
      observed: minus(own.observed, base.observed),
      low: minus(own.low, base.high),
      high: minus(own.high, base.low),
    };
  }

  private statusOf(coordinate: number, partner: number | undefined): CountedStatus {
    // A verdict on one variant's score has no other side that could excuse a reading.
    const isAlone = this.question.decides && partner === undefined;
    return countedStatus(this.rows, coordinate, isAlone ? 1 : this.table.design.variantCount, partner);
  }

  /** Trials are reduced here, so they never add to n. */
  private readSample(
    sample: number,
    variant: number,
    partner: number | undefined,
    onRow?: (row: Reading) => void,
  ): Reading | undefined {
    const { design } = this.table;
    if (this.included?.[sample] === 0 || !this.has(sample, variant)) return undefined;
    if (partner !== undefined && !design.shape.assignment && !this.has(sample, partner)) return undefined;
    const rows: Reading[] = [];
    for (let trial = 0; trial < design.trials; trial++) {
      const row = this.readRow(design.coordinate(sample, trial, variant), partner);
      if (!row) continue;
      rows.push(row);
      onRow?.(row);
    }
    return rows.length > 0 ? fold(rows, this.question.reduce ?? meanOfTrials, this.bounds) : undefined;
  }

  private has(sample: number, variant: number): boolean {
    const { table } = this;
    return (
      table.design.runs(sample, variant) &&
      (!table.droppedAfter.has(variant) || table.counts(sample, variant))
    );
  }

  private readRow(coordinate: number, partner: number | undefined): Reading | undefined {
    const { rows, bounds, coverage } = this;
    const status = this.statusOf(coordinate, partner);
    coverage.planned++;
    coverage[status]++;
    if (status === 'notApplicable') return undefined;
    if (status !== 'observed') return { observed: Number.NaN, low: bounds.min, high: bounds.max };
    const observed = rows.value(coordinate);
    const range = rows.range(coordinate);
    if (range) coverage.partial++;
    return { observed, low: range?.[0] ?? observed, high: range?.[1] ?? observed };
  }
}

function fold(readings: readonly Reading[], reduce: Reducer, { min, max } = UNBOUNDED): Reading {
  if (readings.length === 1 && reduce === meanOfTrials) return must(readings[0]);
  const over = (part: keyof Reading, lacking: number) => {
    const values = readings.map((reading) => reading[part]).filter((value) => !Number.isNaN(value));
    return values.length >= (reduce.fewest ?? 1) ? reduce(values) : lacking;
  };
  return { observed: over('observed', Number.NaN), low: over('low', min), high: over('high', max) };
}

const average = (readings: readonly Reading[]) => fold(readings, meanOfTrials);
