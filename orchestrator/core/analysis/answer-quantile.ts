import type { Plan } from '../../../schemas/plan.js';
import type { AnalysisResult } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import type { Interval } from '../statistics/estimate.js';
import { type Pool, quantileInterval } from '../statistics/order-statistics.js';
import type { ScoreTable } from '../table/score-table.js';
import { armLevel, describeQuestion, levelIn, type Question } from './questions.js';
import type { Reading } from './readings.js';
import { UnitReader } from './readings.js';

type Arm = Record<keyof Reading, Pool>;

/** The interval for a quantile of every trial's value, or for the difference between two variants' quantiles. */
export function answerQuantile(
  question: Question,
  plan: Pick<Plan, 'variants'>,
  table: ScoreTable,
): AnalysisResult {
  const { probability, range } = must(question.quantile);
  const { variant, control } = question;
  const reader = new UnitReader(table, { ...question, bounds: range });
  const read = (own: number, partner?: number) =>
    readArm(table.unitsThatCount(), (unit, onRow) =>
      reader.read(table.design.samplesOf(unit), own, onRow, partner),
    );
  const arms = control === undefined ? [read(variant)] : [read(variant, control), read(control, variant)];
  const isPaired = !table.design.shape.assignment;
  const countOf = (fill: keyof Reading) =>
    arms.map((arm) => arm[fill].unitCount).reduce((a, b) => (isPaired ? Math.min(a, b) : a + b));
  const shared = {
    ...describeQuestion(question, plan),
    method: 'order-statistics',
    unitCount: countOf('observed'),
    plannedUnitCount: countOf('low'),
    coverage: reader.coverage,
  } as const;
  const inconclusive = (reasonCode: string, estimate?: number): AnalysisResult => ({
    ...shared,
    analysisStatus: 'inconclusive',
    reasonCode,
    estimate,
  });
  if (arms.some(({ observed }) => observed.unitCount === 0))
    return inconclusive('analysis-no-observed-values');

  const options = { probability, range, level: levelIn(table, armLevel(question), false) };
  const interval = (ownFill: keyof Reading, baseFill: keyof Reading): Interval => {
    const own = quantileInterval(must(arms[0])[ownFill], options);
    if (!arms[1]) return own;
    const base = quantileInterval(arms[1][baseFill], options);
    return {
      estimate: own.estimate - base.estimate,
      lower: own.lower - base.upper,
      upper: own.upper - base.lower,
    };
  };
  const { estimate, lower, upper } = interval('observed', 'observed');
  if (table.isCutShort(variant, control)) return inconclusive('analysis-anytime-needs-mean', estimate);
  if (!Number.isFinite(upper - lower)) return inconclusive('analysis-too-few-for-quantile', estimate);
  const worst = {
    lower: Math.min(lower, interval('low', 'high').lower),
    upper: Math.max(upper, interval('high', 'low').upper),
  };
  const worstCase = Number.isFinite(worst.upper - worst.lower) ? worst : undefined;
  return { ...shared, analysisStatus: 'completed', estimate, lower, upper, worstCase };
}

function readArm(
  units: Uint32Array,
  read: (unit: number, onRow: (row: Reading) => void) => Reading | undefined,
): Arm {
  const byUnit: Reading[][] = [];
  for (const unit of units) {
    const rows: Reading[] = [];
    if (read(unit, (row) => rows.push(row))) byUnit.push(rows);
  }
  const pool = (fill: keyof Reading): Pool => {
    const groups = byUnit
      .map((rows) => rows.map((row) => row[fill]).filter((value) => !Number.isNaN(value)))
      .filter(({ length }) => length > 0);
    const isEven = groups.every(({ length }) => length === groups[0]?.length);
    const weights = isEven
      ? undefined
      : Float64Array.from(groups.flatMap((group) => group.map(() => 1 / group.length)));
    return { values: Float64Array.from(groups.flat()), unitCount: groups.length, weights };
  };
  return { observed: pool('observed'), low: pool('low'), high: pool('high') };
}
