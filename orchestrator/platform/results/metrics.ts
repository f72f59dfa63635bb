import { refuse } from '../../../schemas/errors.js';
import type { Direction, SealedMetric } from '../../../schemas/metric.js';
import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { type Question, questionsOf } from '../../core/analysis/questions.js';
import { type Criterion, decidingAnalysisId, standingOf } from '../../core/analysis/standing.js';
import { assertKnown, must } from '../../core/plan/checks.js';
import { isQuantitative, metricsOf } from '../../core/plan/metrics.js';

interface Decided {
  plan: Plan;
  report: Report;
}

/** A metric whose values are numbers, and so are not gold. */
export type ScoreMetric = SealedMetric & Pick<Question, 'components'> & { direction: Direction };

/** The evaluators' metrics, and then the composites that the analyses define. */
export function scoreMetrics(plan: Plan): ScoreMetric[] {
  const metrics = new Map<string, ScoreMetric>();
  for (const metric of metricsOf(plan).filter(isQuantitative))
    metrics.set(metric.metricId, { ...metric, direction: must(metric.direction) });
  for (const { metricId, direction, bounds, components } of decidingFirst(plan)) {
    if (components && !metrics.has(metricId))
      metrics.set(metricId, { metricId, valueType: 'numeric', direction, scale: bounds, components });
  }
  return [...metrics.values()];
}

/** Default: the decision's, or else the first. Undefined for a plan without any. */
export function chooseMetric(run: Decided, metricId?: string): ScoreMetric | undefined {
  const metrics = scoreMetrics(run.plan);
  const known = metrics.map((metric) => metric.metricId);
  if (metricId !== undefined) assertKnown(metricId, known, 'numeric or boolean metric', ['metricId']);
  const { decision } = run.plan;
  const decisive = decision?.decisionKind === 'best-variant' ? decision : deciding(run);
  return metrics[known.indexOf(metricId ?? decisive?.metricId ?? '')] ?? metrics[0];
}

/** Positions in the plan's variants. */
export interface Pair {
  treatment: number;
  control?: number;
}

export function choosePair(
  run: Decided,
  chosen: { treatmentVariantId?: string; controlVariantId?: string } = {},
): Pair {
  const { plan } = run;
  const variantIds = plan.variants.map(({ variantId }) => variantId);
  const [treatment, control] = (['treatmentVariantId', 'controlVariantId'] as const).map((field) => {
    const variantId = chosen[field];
    if (variantId === undefined) return undefined;
    assertKnown(variantId, variantIds, 'variant', [field]);
    return variantIds.indexOf(variantId);
  });
  if (control !== undefined && control === (treatment ?? (variantIds.length === 1 ? 0 : undefined)))
    refuse(['controlVariantId'], 'is also the treatment; choose two different variants');

  const [comparison] = plan.comparisons;
  const named = (variantId = '') => variantIds.indexOf(variantId);
  const question = plan.decision && deciding(run);
  const first = (preferred: (number | undefined)[], taken: number | undefined) =>
    [...preferred, ...variantIds.keys()].find((at) => at !== undefined && at >= 0 && at !== taken);
  const subject =
    treatment ?? must(first([question?.variant, named(comparison?.treatmentVariantIds[0])], control));
  return {
    treatment: subject,
    control: control ?? first([question?.control, named(comparison?.controlVariantId)], subject),
  };
}

/** Of a family: the first criterion that is broken, or else the first that is in doubt. */
export function unmetCriterion({ plan, report }: Decided): Criterion | undefined {
  const criteria = plan.decision?.decisionKind === 'comparison-family' ? plan.decision.criteria : [];
  const standings = criteria.map((each) => standingOf(each, report.analyses[each.analysisId]?.worstCase));
  return criteria[standings.indexOf('broken')] ?? criteria[standings.indexOf('uncertain')];
}

function deciding(run: Decided): Question | undefined {
  const [questions, unmet] = [decidingFirst(run.plan), unmetCriterion(run)];
  return questions.find(({ analysisId }) => analysisId === unmet?.analysisId) ?? questions[0];
}

function decidingFirst(plan: Plan): Question[] {
  const spec = plan.analyses.find(({ analysisId }) => analysisId === decidingAnalysisId(plan.decision));
  const analyses = spec ? [spec, ...plan.analyses.filter((other) => other !== spec)] : plan.analyses;
  return questionsOf({ ...plan, analyses });
}
