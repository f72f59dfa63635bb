import type { DecisionSpec } from '../../../schemas/analysis.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import type { Plan } from '../../../schemas/plan.js';
import { armLevel, type Question, questionsOf, valueBounds } from '../analysis/questions.js';
import { fewestUnits } from '../statistics/order-statistics.js';
import { assertKnown, assertUnique, must } from './checks.js';
import { boundsOf, isQuantitative, measuresOf } from './metrics.js';

type Draft = Pick<Plan, 'analyses' | 'comparisons' | 'evaluators' | 'experiment' | 'variants'>;

const SCALE_ADVICE = "use the metric's own scale, where 5% of a rate is 0.05";

export function sealDecision(decision: DecisionSpec, plan: Draft, unitCount: number): DecisionSpec {
  if (decision.decisionKind === 'best-variant') return sealBestVariant(decision, plan);
  const path = ['decision', 'analysisId'];
  const questions = questionsOf(plan);
  const questionOf = (id: string) => must(questions.find(({ analysisId }) => analysisId === id));
  if (decision.decisionKind === 'comparison-family') {
    const families = plan.analyses.filter((spec) => 'members' in spec);
    assertKnown(
      decision.analysisId,
      families.map(({ analysisId }) => analysisId),
      'comparison family',
      path,
    );
    const memberIds = must(families.find(({ analysisId }) => analysisId === decision.analysisId)).members.map(
      ({ analysisId }) => analysisId,
    );
    assertUnique(
      decision.criteria.map(({ analysisId }) => analysisId),
      (index) => ['decision', 'criteria', index, 'analysisId'],
    );
    for (const [
      index,
      { analysisId, minimumEffect = -Infinity, maximumEffect = Infinity },
    ] of decision.criteria.entries()) {
      assertKnown(analysisId, memberIds, 'member', ['decision', 'criteria', index, 'analysisId']);
      assertDecidable(questionOf(analysisId), unitCount, ['decision', 'criteria', index, 'analysisId']);
      for (const [field, limit] of Object.entries({ minimumEffect, maximumEffect })) {
        if (Number.isFinite(limit))
          assertOnScale(limit, questionOf(analysisId), ['decision', 'criteria', index, field]);
      }
      if (minimumEffect > maximumEffect || (minimumEffect === -Infinity && maximumEffect === Infinity)) {
        refuse(
          ['decision', 'criteria', index],
          'needs a minimumEffect, a maximumEffect, or both in that order',
        );
      }
    }
    if (decision.criteria.length < memberIds.length)
      refuse(['decision', 'criteria'], 'needs one entry for each member of the family');
    return { rule: 'all', ...decision };
  }

  assertKnown(
    decision.analysisId,
    questions.map(({ analysisId }) => analysisId),
    'interval analysis',
    path,
  );
  const question = questionOf(decision.analysisId);
  assertDecidable(question, unitCount, path);
  const bounds = valueBounds(question);
  const { threshold = 0, equivalence = 0 } = decision;
  // With the default of 0, "the score beats the threshold" would pass whatever the system did.
  if (question.control === undefined && decision.threshold === undefined) {
    refuse(
      ['decision'],
      `"${decision.analysisId}" is one variant's score, not a difference; add the "threshold" that it must beat`,
    );
  }
  assertOnScale(threshold, question, ['decision', 'threshold']);
  if (bounds && threshold - equivalence <= bounds.min && threshold + equivalence >= bounds.max) {
    refuse(
      ['decision', 'equivalence'],
      `covers all of ${bounds.min} to ${bounds.max}, so anything would pass; ${SCALE_ADVICE}`,
    );
  }
  if (decision.stopping === 'sequential') {
    const stopping = ['decision', 'stopping'];
    if (question.quantile)
      refuse(
        stopping,
        `needs the mean of a bounded metric; give "${question.metricId}" a cap in place of its quantile`,
      );
    assertMayStop(plan);
  }
  return { threshold, equivalence, stopping: 'fixed', ...decision };
}

function sealBestVariant(
  decision: Extract<DecisionSpec, { decisionKind: 'best-variant' }>,
  plan: Draft,
): DecisionSpec {
  const { metricId, margin = 0, level = 0.95, stopping = 'fixed' } = decision;
  const path = ['decision', 'metricId'];
  const metrics = measuresOf(plan).filter(isQuantitative);
  assertKnown(
    metricId,
    metrics.map((metric) => metric.metricId),
    'numeric or boolean metric',
    path,
  );
  const metric = must(metrics.find((each) => each.metricId === metricId));
  const bounds = boundsOf(metric);
  if (!bounds || metric.quantile)
    refuse(path, `must be the mean of a bounded metric; give "${metricId}" a "cap", and no "quantile"`);
  if (plan.variants.length < 2) refuse(['decision'], 'picks the best of two or more variants; add one');
  if (margin >= bounds.max - bounds.min)
    refuse(['decision', 'margin'], `covers the whole scale, so any variant would win; ${SCALE_ADVICE}`);
  if (stopping === 'sequential') assertMayStop(plan);
  return { ...decision, margin, level, stopping };
}

function assertMayStop(plan: Draft): void {
  const stopping = ['decision', 'stopping'];
  if (plan.experiment.sampling.samplingKind === 'independent')
    refuse(stopping, 'needs a solo or paired design');
  if (plan.experiment.scheduling.schedulingKind === 'randomized-block')
    refuse(stopping, 'has a random order of its own; remove the "randomized-block" scheduling');
  if (questionsOf(plan).some(({ resamples }) => resamples))
    refuse(stopping, 'allows only anytime-valid intervals; remove the bootstrap');
}

function assertDecidable(question: Question, unitCount: number, path: Path): void {
  const { metricId, bounds, quantile } = question;
  if (bounds) return;
  if (!quantile) {
    refuse(
      path,
      `"${metricId}" has no bounds, so one rare value that the samples missed could move its mean any distance; ` +
        'give the metric a "cap" (and a "floor", if its scale has no min), or a "quantile" such as 0.95 to decide on',
    );
  }
  const fewest = fewestUnits(quantile.probability, armLevel(question));
  if (unitCount < fewest) {
    refuse(
      path,
      `the ${quantile.probability} quantile of "${metricId}" has no interval under ${fewest} samples or clusters, and there are ${unitCount}; add some, lower the quantile, or use a "cap" in its place`,
    );
  }
}

function assertOnScale(limit: number, question: Question, path: Path): void {
  const { min = -Infinity, max = Infinity } = valueBounds(question) ?? {};
  if (limit < min || limit > max)
    refuse(path, `is outside ${min} to ${max}, the range of "${question.analysisId}"; ${SCALE_ADVICE}`);
}
