import type { AnalysisSpec } from '../../../schemas/analysis.js';
import type { Plan } from '../../../schemas/plan.js';
import type { AnalysisResult } from '../../../schemas/report.js';
import type { Runtime } from '../ports.js';
import { mean } from '../statistics/mean.js';
import { quantile } from '../statistics/quantile.js';
import type { ScoreTable } from '../table/score-table.js';
import { answer } from './answer.js';
import { answerLabelled } from './answer-labelled.js';
import { answerQuantile } from './answer-quantile.js';
import { answerRatio } from './answer-ratio.js';
import type { Question } from './questions.js';
import { questionsOf } from './questions.js';
import { UnitReader } from './readings.js';

export function answerQuestion(
  question: Question,
  plan: Plan,
  table: ScoreTable,
  runtime: Runtime,
): Promise<AnalysisResult> | AnalysisResult {
  if (table.people && !question.components && question.metricId === plan.labels?.metricId)
    return answerLabelled(question, plan, table, runtime);
  if (question.ratio) return answerRatio(question, plan, table);
  return question.quantile ? answerQuantile(question, plan, table) : answer(question, plan, table, runtime);
}

export async function analyze(
  plan: Plan,
  table: ScoreTable,
  runtime: Runtime,
): Promise<Record<string, AnalysisResult>> {
  const results = new Map<string, AnalysisResult>();
  for (const question of questionsOf(plan)) {
    results.set(question.analysisId, await answerQuestion(question, plan, table, runtime));
    await runtime.pause();
  }
  for (const spec of plan.analyses) {
    if (spec.analysisKind === 'summary') results.set(spec.analysisId, describe(spec, plan, table));
    if (spec.analysisKind !== 'comparison-family') continue;
    const memberIds = spec.members.map(({ analysisId }) => analysisId);
    const reasonCode = memberIds.map((memberId) => results.get(memberId)?.reasonCode).find(Boolean);
    results.set(spec.analysisId, {
      analysisStatus: reasonCode ? 'inconclusive' : 'completed',
      reasonCode,
      memberIds,
      confidenceLevel: spec.confidence?.level,
    });
  }
  return Object.fromEntries(results);
}

function describe(
  spec: Extract<AnalysisSpec, { analysisKind: 'summary' }>,
  plan: Plan,
  table: ScoreTable,
): AnalysisResult {
  const { metricId, variantId, statistic, probability, cohortFilter } = spec;
  const reader = new UnitReader(table, { metricId, cohortFilter });
  const variant = plan.variants.findIndex((candidate) => candidate.variantId === variantId);
  const values: number[] = [];
  let unitCount = 0;
  for (const unit of table.unitsThatCount()) {
    const before = values.length;
    reader.read(table.design.samplesOf(unit), variant, ({ observed }) => {
      if (!Number.isNaN(observed)) values.push(observed);
    });
    if (values.length > before) unitCount++;
  }
  const shared = { metricId, variantId, method: statistic, unitCount, coverage: reader.coverage };
  if (values.length === 0)
    return { ...shared, analysisStatus: 'inconclusive', reasonCode: 'analysis-no-observed-values' };
  const estimate =
    probability === undefined ? mean(values) : quantile(Float64Array.from(values).sort(), probability);
  return { ...shared, analysisStatus: 'completed', estimate };
}
