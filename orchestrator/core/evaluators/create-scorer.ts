import { refuse } from '../../../schemas/errors.js';
import type { EvaluatorSpec } from '../../../schemas/evaluator.js';
import { createCustom } from './custom.js';
import { createExactMatch } from './exact-match.js';
import type { Scorer, SealingContext } from './scorer.js';

/** Checks a declaration against the dataset and the services that it names, or refuses it. */
export function createScorer(spec: EvaluatorSpec, context: SealingContext): Scorer {
  switch (spec.evaluatorKind) {
    case 'exact-match':
      return createExactMatch(spec, context);
    case 'custom':
      return createCustom(spec, context);
    default:
      return refuse(context.path, 'is not implemented yet');
  }
}
