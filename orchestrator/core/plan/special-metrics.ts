// A pass rate, a ratio and a preference are not a mean over trials, so not every analysis fits them.

import { type Path, refuse } from '../../../schemas/errors.js';
import type { Plan } from '../../../schemas/plan.js';
import { decidingQuestions, questionsOf } from '../analysis/questions.js';
import { assertKnown } from './checks.js';
import { measuresOf, metricsOf } from './metrics.js';
import { isSequential } from './stages.js';

type Draft = Pick<Plan, 'analyses' | 'comparisons' | 'decision' | 'evaluators' | 'experiment' | 'variants'>;

/** A run that is to become a baseline has nothing to be judged against yet. */
export function checkSpecialMetrics(plan: Draft, isBaseline: boolean): void {
  for (const [index, { spec }] of plan.evaluators.entries()) {
    const path = ['evaluators', index];
    if ('sourceMetricId' in spec) checkPassRate(plan, spec, path);
    if (spec.evaluatorKind === 'pairwise-judge' && !isBaseline) checkPairing(plan, path);
  }
  const special = new Map(
    measuresOf(plan)
      .filter(({ reducer, ratio, pairwise }) => reducer ?? ratio ?? pairwise)
      .map((metric) => [metric.metricId, metric]),
  );
  if (special.size === 0) return;
  for (const [index, spec] of plan.analyses.entries()) {
    const parts = 'components' in spec ? spec.components : spec.analysisKind === 'summary' ? [spec] : [];
    const unfit = parts.find(({ metricId }) => special.has(metricId));
    if (unfit)
      refuse(
        ['analyses', index],
        `"${unfit.metricId}" is not a mean over trials; use an interval of its own`,
      );
  }
  for (const { analysisId, metricId, control, resamples } of questionsOf(plan)) {
    const { ratio, pairwise } = special.get(metricId) ?? {};
    if (ratio && resamples)
      refuse(
        ['analyses'],
        `"${metricId}" has an interval of its own; remove the bootstrap from "${analysisId}"`,
      );
    if (pairwise && control !== 0)
      refuse(
        ['analyses'],
        `"${metricId}" is judged against the first variant; make that the control of "${analysisId}"`,
      );
  }
  const { decision } = plan;
  const [deciding] = decidingQuestions(plan);
  const { ratio, pairwise, metricId } = special.get(deciding?.metricId ?? '') ?? {};
  if (ratio && isSequential(plan))
    refuse(['decision', 'stopping'], `needs a mean, and "${metricId}" is a ratio; use "fixed"`);
  if (pairwise && decision?.decisionKind === 'best-variant')
    refuse(
      ['decision', 'metricId'],
      'is judged against the first variant only, so it cannot rank the others; use a rubric',
    );
}

function checkPassRate(
  plan: Draft,
  { sourceMetricId, k }: { sourceMetricId: string; k: number },
  path: Path,
): void {
  const passes = metricsOf(plan).filter(
    ({ valueType, direction, reducer }) =>
      valueType === 'boolean' && direction === 'higher-is-better' && !reducer,
  );
  assertKnown(
    sourceMetricId,
    passes.map(({ metricId }) => metricId),
    'pass-or-fail metric',
    [...path, 'sourceMetricId'],
  );
  const { trials } = plan.experiment;
  if (k > trials)
    refuse(
      [...path, 'k'],
      `is ${k}, and each sample has only ${trials}; set experiment.trials to ${k} or more`,
    );
}

function checkPairing(plan: Draft, path: Path): void {
  if (plan.experiment.sampling.samplingKind !== 'paired')
    refuse(
      path,
      'needs two variants that answer the same samples; add a variant or a baseline, in a paired design',
    );
  if (plan.decision?.decisionKind === 'best-variant' && isSequential(plan))
    refuse(
      path,
      'needs the first variant to the end, and a race may drop it; set the decision\'s stopping to "fixed"',
    );
}
