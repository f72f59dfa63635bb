import type { AnalysisSpec } from '../../../schemas/analysis.js';
import type { AnalysisResult } from '../../../schemas/report.js';
import type { Runtime } from '../ports.js';
import { mean } from '../statistics/mean.js';
import { quantile } from '../statistics/quantile.js';
import { answer } from './answer.js';
import { answerQuantile } from './answer-quantile.js';
import type { Measured } from './measured.js';
import { questionsOf } from './questions.js';
import { UnitReader } from './readings.js';

export async function analyze(data: Measured, runtime: Runtime): Promise<Record<string, AnalysisResult>> {
  const results = new Map<string, AnalysisResult>();
  for (const question of questionsOf(data.sealed.plan)) {
    const result = question.quantile ? answerQuantile(question, data) : await answer(question, data, runtime);
    results.set(question.analysisId, result);
    await runtime.pause();
  }
  for (const spec of data.sealed.plan.analyses) {
    if (spec.analysisKind === 'summary') results.set(spec.analysisId, describe(spec, data));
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
  { sealed, columns, units }: Measured,
): AnalysisResult {
  const { metricId, variantId, statistic, probability, cohortFilter } = spec;
  const reader = new UnitReader(sealed, columns, { metricId, cohortFilter });
  const variant = sealed.plan.variants.findIndex((candidate) => candidate.variantId === variantId);
  const values: number[] = [];
  let unitCount = 0;
  for (const unit of units) {
    const before = values.length;
    reader.read(sealed.design.samplesOf(unit), variant, ({ observed }) => {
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
