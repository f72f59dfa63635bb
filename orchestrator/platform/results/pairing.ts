// The shared rows of two runs as one table with two variants, so that the Core's own analysis applies.

import type { AnalysisResult } from '../../../schemas/report.js';
import { answerQuestion } from '../../core/analysis/analyze.js';
import type { Question } from '../../core/analysis/questions.js';
import { meaningOf } from '../../core/analysis/questions.js';
import { UnitReader } from '../../core/analysis/readings.js';
import { must } from '../../core/plan/checks.js';
import { Design } from '../../core/plan/design.js';
import { mean } from '../../core/statistics/mean.js';
import { ScoreTable } from '../../core/table/score-table.js';
import { systemRuntime } from '../runtime/runtime.js';
import type { ScoreMetric } from './metrics.js';
import type { Result } from './result.js';
import type { Pairs } from './shared-rows.js';

export interface Arm {
  result: Result;
  variant: number;
}

export interface PairedDifference {
  difference: AnalysisResult;
  leftMean?: number;
  rightMean?: number;
}

/** Its units are numbered in the order in which they count. */
class PairedTable extends ScoreTable {
  override unitOrder(): Uint32Array {
    return this.design.unitOrder(false);
  }
}

/** Right minus left. */
export async function pairedDifference(
  arms: [left: Arm, right: Arm],
  pairs: Pairs,
  metric: ScoreMetric,
): Promise<PairedDifference> {
  const table = joinTables(arms, pairs, metric);
  const { plan } = arms[1].result;
  const variants = ['left', 'right'].map((variantId) => ({ ...must(plan.variants[0]), variantId }));
  const question: Question = {
    ...meaningOf(metric),
    analysisId: 'runs',
    variant: 1,
    control: 0,
    cohortFilter: undefined,
    decides: false,
    level: 0.95,
  };
  const answer = (own: Question) => answerQuestion(own, { ...plan, variants }, table, systemRuntime);
  const difference = await answer(question);
  if (question.quantile) {
    const [left, right] = await Promise.all(
      [0, 1].map((variant) => answer({ ...question, variant, control: undefined })),
    );
    return { difference, leftMean: left?.estimate, rightMean: right?.estimate };
  }

  const reader = new UnitReader(table, question);
  const [lefts, rights]: [number[], number[]] = [[], []];
  for (const unit of table.unitsThatCount()) {
    const [before, after] = reader.readPair(table.design.samplesOf(unit), 0, 1) ?? [];
    if (!before || !after || Number.isNaN(before.observed)) continue;
    lefts.push(before.observed);
    rights.push(after.observed);
  }
  return lefts.length > 0 ? { difference, leftMean: mean(lefts), rightMean: mean(rights) } : { difference };
}

function joinTables(arms: Arm[], pairs: Pairs, metric: ScoreMetric): ScoreTable {
  // If either run could stop early, the one that stopped first sets the order and the end.
  const tables = arms.map(({ result }) => result.table);
  const stops = arms.map(
    ({ result: { table }, variant }) => table.droppedAfter.get(variant) ?? table.countedUnits,
  );
  const [leftStop = Infinity, rightStop = Infinity] = stops;
  const side = leftStop < rightStop ? 0 : 1;
  const lead = must(tables[side]);
  const { units: leadUnits, strata, seed, trials } = lead.design.shape;
  const used = new Set(pairs.map((pair) => must(leadUnits[pair[side]])));
  const order = lead.unitOrder().filter((unit) => used.has(unit));
  const numbers = new Uint32Array(lead.design.unitCount);
  for (const [position, unit] of order.entries()) numbers[unit] = position;

  const units = Uint32Array.from(pairs, (pair) => must(numbers[must(leadUnits[pair[side]])]));
  const design = new Design({
    seed,
    trials,
    variantCount: 2,
    units,
    strata: strata && Array.from(order, (unit) => must(strata[unit])),
  });
  const table = new PairedTable({ design, sampleIds: [], cohorts: new Map() }, [metric.metricId]);
  if (stops[side] !== undefined)
    table.countedUnits = lead
      .unitOrder()
      .subarray(0, stops[side])
      .filter((unit) => used.has(unit)).length;

  const column = must(table.metrics.get(metric.metricId));
  for (const [arm, { result, variant }] of arms.entries()) {
    const rows = result.table.rowsOf(metric);
    for (const [joined, pair] of pairs.entries()) {
      const sample = must(pair[arm]);
      if (!result.table.counts(sample, variant)) continue;
      for (let trial = 0; trial < trials; trial++) {
        const at = result.table.design.coordinate(sample, trial, variant);
        const status = rows.status(at);
        const range = rows.range(at);
        column.set(design.coordinate(joined, trial, arm), { status }, rows.value(at), range && [...range]);
      }
    }
  }
  return table;
}
