import type { AnalysisSpec, Confidence } from '../../../schemas/analysis.js';
import type { Contract } from '../../../schemas/contract.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import type { Comparison } from '../../../schemas/experiment.js';
import type { Metric } from '../../../schemas/metric.js';
import { assertKnown, assertUnique, must } from './checks.js';
import { checkCohortFilter } from './cohorts.js';
import { comparisonOf, countPairs, type Declared } from './comparisons.js';
import { assertAtMost } from './limits.js';
import { boundsOf, isQuantitative } from './metrics.js';

export function sealAnalyses(
  specs: Contract['analyses'],
  comparisons: Comparison[],
  declared: Declared,
): AnalysisSpec[] {
  const parts = (specs ?? []).map((spec) =>
    'members' in spec ? spec.members : 'components' in spec ? spec.components : [spec],
  );
  assertAtMost('analyses', parts.flat().length, ['analyses']);
  const sealed = (specs ?? defaultAnalyses(comparisons, declared)).map((spec, index) =>
    sealAnalysis(spec, comparisons, declared, ['analyses', index]),
  );
  const ids = sealed.flatMap((spec, index) =>
    [spec, ...('members' in spec ? spec.members : [])].map(({ analysisId }) => ({ analysisId, index })),
  );
  assertUnique(
    ids.map(({ analysisId }) => analysisId),
    (at) => ['analyses', must(ids[at]).index, 'analysisId'],
  );
  return sealed;
}

function defaultAnalyses(comparisons: Comparison[], { variantIds, metrics }: Declared): AnalysisSpec[] {
  const analysed = new Set(metrics.filter(isQuantitative).map(({ metricId }) => metricId));
  const pairwise = new Set(metrics.filter((metric) => metric.pairwise).map(({ metricId }) => metricId));
  const count =
    analysed.size * variantIds.length + countPairs(comparisons, (metricId) => analysed.has(metricId));
  assertAtMost('analyses', count, ['analyses'], 'list the ones that you need');
  return [...analysed].flatMap((metricId): AnalysisSpec[] => [
    ...(pairwise.has(metricId) ? [] : variantIds).map(
      (variantId): AnalysisSpec => ({
        analysisKind: 'quality-interval',
        analysisId: `${metricId}:${variantId}`,
        variantId,
        metricId,
      }),
    ),
    ...comparisons
      .filter(({ metricIds }) => metricIds.includes(metricId))
      .filter(({ controlVariantId }) => !pairwise.has(metricId) || controlVariantId === variantIds[0])
      .flatMap(({ comparisonId, controlVariantId, treatmentVariantIds }) =>
        treatmentVariantIds.map((treatmentVariantId): AnalysisSpec => {
          const analysisId = `${metricId}:${treatmentVariantId}-vs-${controlVariantId}`;
          return {
            analysisKind: 'comparison-interval',
            analysisId,
            comparisonId,
            treatmentVariantId,
            metricId,
          };
        }),
      ),
  ]);
}

function sealAnalysis(
  spec: AnalysisSpec,
  comparisons: Comparison[],
  declared: Declared,
  path: Path,
): AnalysisSpec {
  if ('variantId' in spec)
    assertKnown(spec.variantId, declared.variantIds, 'variant', [...path, 'variantId']);
  checkCohortFilter(spec.cohortFilter, declared.cohortIds, path);
  if ('components' in spec) checkComposite(spec, declared, path);
  const metric = 'metricId' in spec ? quantitativeMetric(spec.metricId, declared, path) : undefined;

  if (spec.analysisKind === 'summary') {
    const fitting = metric?.valueType === 'boolean' ? ['rate'] : ['mean', 'quantile'];
    if (!fitting.includes(spec.statistic))
      refuse([...path, 'statistic'], `must be ${fitting.join(' or ')} for a ${metric?.valueType} metric`);
    if ((spec.statistic === 'quantile') !== (spec.probability !== undefined))
      refuse([...path, 'probability'], 'goes with the statistic "quantile", and only with it');
    return spec;
  }
  const confidence = sealConfidence(spec.confidence, 'members' in spec ? spec.members.length : 1, [
    ...path,
    'confidence',
  ]);
  const isQuantile = ('members' in spec ? spec.members : 'metricId' in spec ? [spec] : []).some((part) =>
    declared.metrics.some(({ metricId, quantile }) => metricId === part.metricId && quantile !== undefined),
  );
  if (isQuantile && confidence.resamples)
    refuse(
      [...path, 'confidence', 'method'],
      'a quantile has an exact interval of its own; remove the bootstrap',
    );
  switch (spec.analysisKind) {
    case 'quality-interval':
      return {
        ...spec,
        statistic: sealStatistic(spec.statistic, isQuantile ? 'quantile' : 'mean', path),
        confidence,
      };
    case 'comparison-interval':
      return {
        ...spec,
        statistic: sealStatistic(
          spec.statistic,
          isQuantile ? 'quantile-difference' : 'mean-difference',
          path,
        ),
        confidence,
        comparisonId: comparisonOf(spec, comparisons, path),
      };
    case 'composite-quality-interval':
      return { ...spec, confidence };
    case 'composite-comparison-interval':
      return { ...spec, confidence, comparisonId: comparisonOf(spec, comparisons, path) };
    case 'comparison-family': {
      const members = spec.members.map((member, index) => {
        quantitativeMetric(member.metricId, declared, [...path, 'members', index]);
        return { ...member, comparisonId: comparisonOf(member, comparisons, [...path, 'members', index]) };
      });
      return { ...spec, statistic: 'mean-difference', confidence, members };
    }
  }
}

function sealStatistic<T extends string>(declared: T | undefined, fitting: T, path: Path): T {
  if (declared !== undefined && declared !== fitting)
    refuse(
      [...path, 'statistic'],
      `must be "${fitting}", since the metric's "quantile" field chooses it; remove it`,
    );
  return fitting;
}

function sealConfidence(
  { method = 'adjusted-t', level = 0.95, resamples }: Confidence = {},
  familySize: number,
  path: Path,
): Confidence {
  const bootstrap = familySize > 1 ? 'bonferroni-percentile-bootstrap' : 'percentile-bootstrap';
  if (method === bootstrap) {
    // With fewer, no resample falls outside the interval, and its bounds are mere extremes.
    const fewest = Math.round((2 * familySize) / (1 - level));
    if ((resamples ?? 2000) < fewest)
      refuse([...path, 'resamples'], `must be at least ${fewest} at this level`);
    return { method, level, resamples: resamples ?? 2000 };
  }
  if (method !== 'adjusted-t') refuse([...path, 'method'], `must be "adjusted-t" or "${bootstrap}" here`);
  if (resamples !== undefined)
    refuse([...path, 'resamples'], `is only for a bootstrap; remove it, or set the method to "${bootstrap}"`);
  return { method, level };
}

function quantitativeMetric(metricId: string, { metrics }: Declared, path: Path): Metric {
  assertKnown(
    metricId,
    metrics.map((metric) => metric.metricId),
    'metric',
    [...path, 'metricId'],
  );
  const metric = must(metrics.find((candidate) => candidate.metricId === metricId));
  if (!isQuantitative(metric))
    refuse([...path, 'metricId'], `is ${metric.valueType}; analyse a numeric or boolean metric`);
  return metric;
}

function checkComposite(
  { compositeMetricId, components }: Extract<AnalysisSpec, { components: unknown }>,
  declared: Declared,
  path: Path,
): void {
  if (declared.metrics.some(({ metricId }) => metricId === compositeMetricId)) {
    refuse(
      [...path, 'compositeMetricId'],
      "is already an evaluator's metric; choose a new id",
      'duplicate-id',
    );
  }
  assertUnique(
    components.map(({ metricId }) => metricId),
    (index) => [...path, 'components', index, 'metricId'],
  );
  for (const [index, { metricId }] of components.entries()) {
    const at = [...path, 'components', index];
    if (!boundsOf(quantitativeMetric(metricId, declared, at)))
      refuse(at, `"${metricId}" has no bounds; give it a cap, or a scale with a min and a max`);
  }
  const total = components.reduce((sum, { weight }) => sum + weight, 0);
  if (Math.abs(total - 1) > 1e-12)
    refuse([...path, 'components'], `have weights that add up to ${total}; make them add up to 1`);
}
