import type { RowCoverage } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import type { ScoreTable } from '../table/score-table.js';
import type { Question } from './questions.js';
import { UnitReader } from './readings.js';

/** One trial of a classifier. A class is a position, or -1 for none. */
export interface Classified {
  /** 0 for the variant, and 1 for its control. */
  arm: number;
  expected: number;
  predicted: number;
  /** `unpaired` has an answer, but the other variant has none for this sample. */
  status: 'observed' | 'unpaired' | 'missing';
  /** Those of a unit's arm add up to 1. */
  weight: number;
}

/** A question's units, with those that are alike counted as one kind. */
export interface ClassifiedUnits {
  kinds: Classified[][];
  counts: number[];
  coverage: RowCoverage;
}

/** Every class has three questions, which all read the same units. */
const known = new WeakMap<ScoreTable, Map<string, ClassifiedUnits>>();

export function classifyUnits(table: ScoreTable, question: Question): ClassifiedUnits {
  const { ratio, variant, control, cohortFilter } = question;
  const metricId = must(ratio).sourceMetricId;
  const key = JSON.stringify([metricId, variant, control, cohortFilter]);
  const own = known.get(table) ?? new Map<string, ClassifiedUnits>();
  known.set(table, own);
  if (!own.has(key)) own.set(key, read(table, { ...question, metricId }));
  return must(own.get(key));
}

function read(table: ScoreTable, question: Question): ClassifiedUnits {
  const { design } = table;
  const { metricId, variant, control } = question;
  const [reader, rows, tally] = [
    new UnitReader(table, question),
    table.rowsOf({ metricId }),
    table.tallies.get(metricId),
  ];
  const arms = control === undefined ? [variant] : [variant, control];
  const units: ClassifiedUnits = { kinds: [], counts: [], coverage: reader.coverage };
  const positions = new Map<string, number>();
  for (const unit of table.unitsThatCount()) {
    const trials: Classified[] = [];
    for (const sample of design.samplesOf(unit)) {
      const readings = arms.map((own, arm) => reader.read([sample], own, undefined, arms[1 - arm]));
      const isPaired = readings.every((reading) => !Number.isNaN(reading?.observed));
      for (const [arm, own] of arms.entries()) {
        for (let trial = 0; readings[arm] && trial < design.trials; trial++) {
          const coordinate = design.coordinate(sample, trial, own);
          const [expected = -1, predicted = -1] = tally?.at(coordinate) ?? [];
          const status =
            rows.status(coordinate) !== 'observed' ? 'missing' : isPaired ? 'observed' : 'unpaired';
          trials.push({ arm, expected, predicted, status, weight: 0 });
        }
      }
    }
    if (trials.length === 0) continue;
    const signature = trials
      .map(({ arm, expected, predicted, status }) => `${arm} ${expected} ${predicted} ${status}`)
      .join();
    const kind = positions.get(signature) ?? units.kinds.push(weighed(trials)) - 1;
    positions.set(signature, kind);
    units.counts[kind] = (units.counts[kind] ?? 0) + 1;
  }
  return units;
}

function weighed(trials: Classified[]): Classified[] {
  const sizes = [0, 1].map((arm) => trials.filter((trial) => trial.arm === arm).length);
  return trials.map((trial) => ({ ...trial, weight: 1 / must(sizes[trial.arm]) }));
}
