import type { JsonObject } from '../../../schemas/json.js';
import { digestJson, isObject } from '../../../schemas/json.js';
import type { Sample } from '../../../schemas/sample.js';

/** The same for rows that set the same task and are graded alike, whatever their ids and labels. */
export function contentOf({
  controls,
  evaluationContext,
  executionContext,
  expected,
  input,
}: Sample): string {
  return digestJson({ controls, evaluationContext, executionContext, expected, input });
}

/** The same for rows that repeat each other. Data of the user's own beside the criteria, such as a row number, sets none apart. */
export function questionOf({
  controls,
  evaluationContext,
  executionContext,
  expected,
  input,
}: Sample): string {
  const { assertions, checks, rubric, reference } = isObject(evaluationContext)
    ? evaluationContext
    : ({} as JsonObject);
  return digestJson({ assertions, checks, controls, executionContext, expected, input, reference, rubric });
}
