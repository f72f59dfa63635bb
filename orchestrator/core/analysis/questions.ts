import type { AnalysisSpec, Confidence } from '../../../schemas/analysis.js';
import type { Direction, Metric, SealedMetric } from '../../../schemas/metric.js';
import type { Plan } from '../../../schemas/plan.js';
import { must } from '../plan/checks.js';
import { boundsOf, measuresOf, rangeOf } from '../plan/metrics.js';
import { shareLevel } from '../statistics/anytime.js';
import type { Bounds } from '../statistics/estimate.js';
import { differenceBounds } from '../statistics/estimate.js';
import type { Reducer } from '../table/reducers.js';
import { meanOfTrials, reducerOf } from '../table/reducers.js';
import { decidingAnalysisId } from './standing.js';

/** One interval to compute, whichever kind of analysis asked for it. Variants are indexes. */
export interface Question {
  analysisId: string;
  metricId: string;
  direction: Direction;
  /** Of the metric. */
  bounds?: Bounds;
  /** Present when it is not the mean that is asked for. */
  quantile?: { probability: number; range: Bounds };
  ratio?: SealedMetric['ratio'];
  /** The variant's reading is already its lead over the control. */
  pairwise?: boolean;
  components?: { metric: Metric; weight: number }[];
  /** How a sample's trials become one score. */
  reduce: Reducer;
  variant: number;
  control?: number;
  cohortFilter: AnalysisSpec['cohortFilter'];
  /** A verdict is read from it. */
  decides: boolean;
  level: number;
  /** Present for a bootstrap. */
  resamples?: number;
}

type Draft = Pick<Plan, 'analyses' | 'comparisons' | 'decision' | 'evaluators' | 'variants'>;
type Subject = { variantId: string } | { comparisonId?: string; treatmentVariantId: string };
type Measure =
  { metricId: string } | { compositeMetricId: string; components: { metricId: string; weight: number }[] };

type Meaning = Omit<Question, 'analysisId' | 'variant' | 'control' | 'cohortFilter' | 'decides' | 'level'>;

/** The part of a question that the metric settles. */
export function meaningOf(metric: SealedMetric): Meaning {
  const { metricId, direction, quantile: probability, ratio, pairwise } = metric;
  const quantile = probability === undefined ? undefined : { probability, range: rangeOf(metric) };
  return {
    metricId,
    direction: must(direction),
    bounds: boundsOf(metric),
    quantile,
    ratio,
    pairwise,
    reduce: reducerOf(metric),
  };
}

export function questionsOf(plan: Draft): Question[] {
  const metrics = new Map(measuresOf(plan).map((metric) => [metric.metricId, metric]));
  const indexOf = (variantId: string) =>
    plan.variants.findIndex((variant) => variant.variantId === variantId);

  const subject = (spec: Subject): Pick<Question, 'variant' | 'control'> => {
    if ('variantId' in spec) return { variant: indexOf(spec.variantId) };
    const { controlVariantId } = must(
      plan.comparisons.find(({ comparisonId }) => comparisonId === spec.comparisonId),
    );
    return { variant: indexOf(spec.treatmentVariantId), control: indexOf(controlVariantId) };
  };
  const measure = (spec: Measure): Meaning => {
    if ('components' in spec) {
      const components = spec.components.map(({ metricId, weight }) => ({
        metric: must(metrics.get(metricId)),
        weight,
      }));
      return {
        metricId: spec.compositeMetricId,
        direction: 'higher-is-better',
        bounds: { min: 0, max: 1 },
        components,
        reduce: meanOfTrials,
      };
    }
    return meaningOf(must(metrics.get(spec.metricId)));
  };

  return plan.analyses.flatMap((spec) => {
    if (spec.analysisKind === 'summary') return [];
    const members = 'members' in spec ? spec.members : [spec];
    const { level, resamples }: Confidence = must(spec.confidence);
    // Bonferroni: the members of a family share its error rate.
    const memberLevel = members.length === 1 ? must(level) : 1 - (1 - must(level)) / members.length;
    return members.map((member) => ({
      analysisId: member.analysisId,
      ...measure(member),
      ...subject(member),
      cohortFilter: spec.cohortFilter,
      decides: [spec.analysisId, member.analysisId].some((id) => id === decidingAnalysisId(plan.decision)),
      level: memberLevel,
      resamples,
    }));
  });
}

/** What the decision rests on. Empty without one. */
export function decidingQuestions(plan: Draft): Pick<Question, 'metricId' | 'cohortFilter' | 'components'>[] {
  const { decision } = plan;
  return decision?.decisionKind === 'best-variant'
    ? [{ metricId: decision.metricId, cohortFilter: undefined }]
    : questionsOf(plan).filter(({ decides }) => decides);
}

/** The range of what a question estimates: the metric's own, or that of a difference in it. */
export function valueBounds({ bounds, control, pairwise }: Question): Bounds | undefined {
  return bounds && control !== undefined && !pairwise ? differenceBounds(bounds) : bounds;
}

/** The level of each variant's own quantile interval. The two sides of a difference share the error rate. */
export function armLevel({ level, control }: Question): number {
  return control === undefined ? level : 1 - (1 - level) / 2;
}

/** The fields of a result that only repeat its question. */
export function describeQuestion(question: Question, { variants }: Pick<Plan, 'variants'>) {
  const { metricId, direction, variant, control, level } = question;
  return {
    metricId,
    direction,
    variantId: must(variants[variant]).variantId,
    controlVariantId: control === undefined ? undefined : must(variants[control]).variantId,
    confidenceLevel: level,
    bounds: valueBounds(question),
  };
}

/** The level at which to compute an interval, so that it holds at `level` however the run could have stopped. */
export function levelIn(
  { countedUnits }: { countedUnits: number | undefined },
  level: number,
  isCutShort: boolean,
): number {
  return countedUnits === undefined ? level : shareLevel(level)[isCutShort ? 'early' : 'final'];
}
