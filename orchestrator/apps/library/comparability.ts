import * as core from '../../core/comparability.js';
import { type EvaluationResult, sourceOf } from './result.js';

/** Takes only results that came from a run or a verified load, so an edited copy cannot pass for evidence. */
export function assessComparability({
  left,
  right,
  ...options
}: Omit<core.ComparabilityInput, 'sharesRows'> &
  Record<'left' | 'right', EvaluationResult>): core.Comparability {
  const code = 'EVAL_RUNTIME_COMPARABILITY_INVALID';
  return core.assessComparability({ ...options, left: sourceOf(left, code), right: sourceOf(right, code) });
}
