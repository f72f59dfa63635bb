import type { DecisionSpec } from '../../../schemas/analysis.js';
import { refuse } from '../../../schemas/errors.js';
import type { Plan } from '../../../schemas/plan.js';
import { questionsOf, valueBounds } from '../analysis/questions.js';
import { assertKnown, assertUnique, must } from './checks.js';

type Draft = Pick<Plan, 'analyses' | 'comparisons' | 'evaluators' | 'experiment' | 'variants'>;

export function sealDecision(decision: DecisionSpec, plan: Draft): DecisionSpec {
  const path = ['decision', 'analysisId'];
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

  const questions = questionsOf(plan);
  assertKnown(
    decision.analysisId,
    questions.map(({ analysisId }) => analysisId),
    'interval analysis',
    path,
  );
  const question = must(questions.find(({ analysisId }) => analysisId === decision.analysisId));
  const bounds = valueBounds(question);
  const { threshold = 0 } = decision;
  // With the default of 0, "the score beats the threshold" would pass whatever the system did.
  if (question.control === undefined && decision.threshold === undefined) {
    refuse(
      ['decision'],
      `"${decision.analysisId}" is one variant's score, not a difference; add the "threshold" that it must beat`,
    );
  }
  if (bounds && (threshold < bounds.min || threshold > bounds.max)) {
    refuse(
      ['decision', 'threshold'],
      `is outside ${bounds.min} to ${bounds.max}, the range of "${decision.analysisId}"; use that scale`,
    );
  }
  if (decision.stopping === 'sequential') {
    const stopping = ['decision', 'stopping'];
    if (!bounds)
      refuse(stopping, `needs a bounded metric; give "${question.metricId}" a scale with a min and a max`);
    if (plan.experiment.sampling.samplingKind === 'independent')
      refuse(stopping, 'needs a solo or paired design');
    if (questions.some(({ resamples }) => resamples))
      refuse(stopping, 'allows only anytime-valid intervals; remove the bootstrap');
  }
  return { threshold, equivalence: 0, stopping: 'fixed', ...decision };
}
