import { refuse } from '../../../schemas/errors.js';
import type { LabelsSpec } from '../../../schemas/labels.js';
import type { Plan } from '../../../schemas/plan.js';
import { decidingQuestions, questionsOf } from '../analysis/questions.js';
import { isKept } from '../calls/capture.js';
import type { Scorer } from '../scoring/scorer.js';
import { assertKnown, must } from './checks.js';
import { boundsOf, derivationsOf, measuresOf } from './metrics.js';
import { isSequential } from './stages.js';

type Draft = Pick<
  Plan,
  'analyses' | 'comparisons' | 'decision' | 'evaluators' | 'experiment' | 'policy' | 'variants'
>;

const PATH = ['labels', 'metricId'];

/** Refuses whatever the correction would not hold for, or would not reach. */
export function sealLabels(spec: LabelsSpec, plan: Draft, scorers: readonly Scorer[]): Plan['labels'] {
  const { metricId } = spec;
  const measures = measuresOf(plan);
  assertKnown(
    metricId,
    measures.map((each) => each.metricId),
    'metric',
    PATH,
  );
  const metric = must(measures.find((each) => each.metricId === metricId));
  if (!boundsOf(metric) || metric.quantile || metric.ratio || metric.reducer)
    refuse(
      PATH,
      `must be the mean of a bounded score for each output, and "${metricId}" is not; name the metric that the judge gives`,
    );
  if (isSequential(plan))
    refuse(
      ['labels'],
      'cannot be drawn from a run that may stop early; set the decision\'s stopping to "fixed"',
    );
  if (plan.experiment.sampling.samplingKind === 'independent')
    refuse(['labels'], 'needs a solo or paired design; change experiment.sampling');
  const { output, maximumClassification } = plan.policy.evidence;
  if (!isKept(output) || maximumClassification !== 'gold')
    refuse(['policy', 'evidence'], 'could discard the outputs that people are to label; remove it');
  checkAnalyses(metricId, plan);

  const scorer = must(scorers.find(({ metrics }) => metrics.some((each) => each.metricId === metricId)));
  const generic =
    metric.valueType === 'boolean'
      ? `Is "${metricId}" true of the output?`
      : `How does the output score on "${metricId}"?`;
  return {
    ...spec,
    criterion: spec.criterion ?? criterionOf(scorer, metricId) ?? generic,
    // A judge of retrieval may read the passages from another part of the output.
    outputPointer:
      ('actualPointer' in scorer.spec && scorer.spec.evaluatorKind !== 'rag' && scorer.spec.actualPointer) ||
      undefined,
    showsTrace: scorer.reads.trace || undefined,
  };
}

function checkAnalyses(metricId: string, plan: Draft): void {
  const uncorrected = [
    ...plan.analyses.filter((spec) => spec.analysisKind === 'summary' && spec.metricId === metricId),
    ...questionsOf(plan).filter(({ components, ...question }) =>
      components
        ? components.some(({ metric }) => metric.metricId === metricId)
        : question.metricId === metricId && question.resamples,
    ),
  ];
  for (const { analysisId } of uncorrected)
    refuse(
      ['analyses'],
      `labels cannot correct "${analysisId}"; make it an interval of "${metricId}" alone, by the default method`,
    );
  for (const [index, evaluator] of plan.evaluators.entries()) {
    if (derivationsOf([evaluator]).some(({ sourceMetricId }) => sourceMetricId === metricId))
      refuse(
        ['evaluators', index],
        `has a metric that is worked out from the uncorrected "${metricId}"; remove it, or the labels`,
      );
  }
}

function criterionOf({ spec }: Scorer, metricId: string): string | undefined {
  if (spec.evaluatorKind === 'pairwise-judge') return spec.prompt;
  const own =
    spec.evaluatorKind === 'rubric-judge' && spec.rubrics.find((each) => each.metricId === metricId);
  return own ? [own.prompt, own.rubric].filter(Boolean).join('\n') : undefined;
}

/** Whether the verdict waits for the labels. */
export const decidesOnLabels = (plan: Plan): boolean =>
  decidingQuestions(plan).some(({ metricId }) => metricId === plan.labels?.metricId);
