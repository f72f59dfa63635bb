import type { Plan } from '../../../schemas/plan.js';
import type { AnalysisResult } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import type { Runtime } from '../ports.js';
import { correctedInterval } from '../statistics/adjusted-ppi.js';
import { meanInterval } from '../statistics/adjusted-t.js';
import type { Estimate } from '../statistics/estimate.js';
import { mean } from '../statistics/mean.js';
import type { ScoreTable } from '../table/score-table.js';
import { answer } from './answer.js';
import { type Question, valueBounds } from './questions.js';
import { type Reading, UnitReader } from './readings.js';

/** The interval for what people would have said of every unit, with the judge as their predictor. */
export async function answerLabelled(
  question: Question,
  plan: Plan,
  table: ScoreTable,
  runtime: Runtime,
): Promise<AnalysisResult> {
  const {
    estimate,
    lower,
    upper,
    worstCase: _,
    reasonCode: __,
    ...alone
  } = await answer(question, plan, table, runtime);
  const options = { level: question.level, bounds: must(valueBounds(question)) };
  const judged = readUnits(new UnitReader(table, question), question, table.unitsThatCount());
  const { units, rows, isAwaited } = must(table.people);
  const labelled = readUnits(new UnitReader(table, question, rows), question, units);

  const known = (readings: Map<number, Reading>, fill: keyof Reading) =>
    Float64Array.from(readings.values(), (reading) => reading[fill]).filter((value) => !Number.isNaN(value));
  const correct = (fill: keyof Reading) => {
    // A predictor may be anything, so a unit that the judge failed on takes the others' mean.
    const standIn = mean(known(judged, fill)) || 0;
    const predict = ({ [fill]: value }: Reading) => (Number.isNaN(value) ? standIn : value);
    const pairs = [...labelled].flatMap(([unit, { [fill]: people }]) =>
      Number.isNaN(people) ? [] : { judge: predict(must(judged.get(unit))), people },
    );
    return correctedInterval(Float64Array.from(judged.values(), predict), pairs, options);
  };

  const values = known(labelled, 'observed');
  const shared = { ...alone, method: 'adjusted-ppi' } as const;
  const labels = {
    unitCount: isAwaited ? 0 : values.length,
    drawnCount: units.length,
    judge: lower === undefined ? undefined : { estimate: must(estimate), lower, upper: must(upper) },
  };
  const observed = isAwaited ? { reasonCode: 'analysis-labels-awaited' } : correct('observed');
  if ('reasonCode' in observed) return { ...shared, analysisStatus: 'inconclusive', ...observed, labels };

  const { leastMargin, ...interval } = observed;
  const extremes = [interval, correct('low'), correct('high')].map((each) => must(intervalOf(each)));
  return {
    ...shared,
    analysisStatus: 'completed',
    ...interval,
    worstCase: {
      lower: Math.min(...extremes.map((each) => each.lower)),
      upper: Math.max(...extremes.map((each) => each.upper)),
    },
    labels: { ...labels, people: intervalOf(meanInterval({ values }, options)), leastMargin },
  };
}

/** By unit, for those to which the question applies. */
function readUnits(reader: UnitReader, question: Question, units: Iterable<number>): Map<number, Reading> {
  const readings = new Map<number, Reading>();
  for (const unit of units) {
    const reading = reader.contrast(unit, question);
    if (reading) readings.set(unit, reading);
  }
  return readings;
}

const intervalOf = (found: Estimate) => ('reasonCode' in found ? undefined : found);
