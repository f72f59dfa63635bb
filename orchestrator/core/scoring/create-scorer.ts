import type { EvaluatorSpec } from '../../../schemas/evaluator.js';
import { createChoiceMatch, createNumberMatch } from './answers/final-answer.js';
import { createTextAnswer } from './answers/text-answer.js';
import { createClassification } from './classification.js';
import { createCriteria } from './criteria/criteria.js';
import { createCustom } from './custom.js';
import { createExactMatch } from './exact-match.js';
import { createFormula } from './formula.js';
import { createPairwiseJudge } from './judging/pairwise-judge.js';
import { createRag } from './judging/rag.js';
import { createRubricJudge } from './judging/rubric-judge.js';
import { createMeasure } from './measure.js';
import { createPassRate } from './pass-rate.js';
import { createAbstention, createRetrieval } from './retrieval.js';
import type { Scorer, SealingContext } from './scorer.js';
import { createToolTrajectory } from './tool-trajectory.js';

/** Raise a kind's version with any change that could move a score, so that runs across it are not compared. */
export const SCORER_VERSIONS: Record<EvaluatorSpec['evaluatorKind'], number> = {
  'exact-match': 4,
  'number-match': 2,
  'choice-match': 2,
  'text-match': 2,
  'token-f1': 2,
  chrf: 2,
  criteria: 4,
  'rubric-judge': 3,
  rag: 2,
  custom: 3,
  retrieval: 3,
  abstention: 3,
  'tool-trajectory': 1,
  measure: 1,
  classification: 2,
  'pass-at-k': 1,
  'pass-all-k': 1,
  'pairwise-judge': 2,
  formula: 4,
};

/** Checks a declaration against the dataset and the services that it names, or refuses it. */
export function createScorer(spec: EvaluatorSpec, context: SealingContext): Scorer {
  switch (spec.evaluatorKind) {
    case 'exact-match':
      return createExactMatch(spec, context);
    case 'number-match':
      return createNumberMatch(spec, context);
    case 'choice-match':
      return createChoiceMatch(spec, context);
    case 'text-match':
    case 'token-f1':
    case 'chrf':
      return createTextAnswer(spec, context);
    case 'criteria':
      return createCriteria(spec, context);
    case 'rubric-judge':
      return createRubricJudge(spec, context);
    case 'rag':
      return createRag(spec, context);
    case 'custom':
      return createCustom(spec, context);
    case 'retrieval':
      return createRetrieval(spec, context);
    case 'abstention':
      return createAbstention(spec, context);
    case 'tool-trajectory':
      return createToolTrajectory(spec, context);
    case 'classification':
      return createClassification(spec, context);
    case 'pass-at-k':
    case 'pass-all-k':
      return createPassRate(spec);
    case 'pairwise-judge':
      return createPairwiseJudge(spec, context);
    case 'measure':
      return createMeasure(spec);
    case 'formula':
      return createFormula(spec, context);
  }
}
