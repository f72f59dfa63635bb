import { Type } from '@sinclair/typebox';
import { Assertion, type Check, Criteria, type Rubric } from '../../../../schemas/assertion.js';
import { type Path, refuse } from '../../../../schemas/errors.js';
import { isObject, resolvePointer } from '../../../../schemas/json.js';
import type { Sample } from '../../../../schemas/sample.js';
import { createValidator } from '../../../../schemas/validate.js';
import { requireDistinct } from '../sources.js';
import { requireWhole } from '../weights.js';
import { RULES } from './assertion-types.js';
import { DIMENSION_PREFIX, SUMMARY_METRICS } from './layers.js';
import { looksLikeCriteria, sectionMeantBy } from './misplaced.js';

const MAX_LEVELS = 16;
const MAX_DIMENSION_NAME = 240;
const NONE: Criteria = {};

// A context may hold a user's own data beside its criteria.
const contexts = createValidator(Type.Object(Criteria.properties));
const assertions = createValidator(Assertion);

/** Misplaced criteria count too, so that `checkCriteria` gets to refuse them. */
export function hasCriteria({ evaluationContext: context }: Sample): boolean {
  if (!isObject(context)) return looksLikeCriteria(context);
  const { assertions, checks, rubric } = context;
  const hasAssertions = Array.isArray(assertions) ? assertions.length > 0 : assertions !== undefined;
  if (hasAssertions || checks !== undefined || rubric !== undefined) return true;
  return Object.keys(context).some((key) => looksLikeCriteria(context[key]) && sectionMeantBy(key));
}

/** Of a sample that has passed `checkCriteria`. */
export function criteriaOf({ evaluationContext }: Sample): Criteria {
  return isObject(evaluationContext) ? evaluationContext : NONE;
}

/** Refuses a sample, which stands at `path`, unless its assertions, checks and rubric can be scored. */
export function checkCriteria(sample: Sample, path: Path): void {
  const at = [...path, 'evaluationContext'];
  if (!isObject(sample.evaluationContext)) {
    if (hasCriteria(sample))
      refuse(at, 'is a bare list, which nothing scores; put it under "assertions" or "checks"');
    return;
  }
  checkSpelling(Object.keys(sample.evaluationContext), at);
  if (!hasCriteria(sample)) return;
  const { assertions, checks, rubric } = contexts.parse(sample.evaluationContext, at);
  if (assertions) checkAssertions(assertions, sample, [...at, 'assertions']);
  if (checks) checkChecks(checks, sample, [...at, 'checks']);
  if (rubric) checkRubric(rubric, [...at, 'rubric']);
}

/** A misspelt section would pass for the user's own data, and its sample would go unscored. */
function checkSpelling(keys: readonly string[], path: Path): void {
  for (const key of keys) {
    const meant = sectionMeantBy(key);
    if (meant && meant !== key)
      refuse([...path, key], `unknown field; did you mean "${meant}"?`, 'unsupported-field');
  }
}

export function checkAssertions(list: readonly Assertion[], sample: Sample, path: Path, level = 1): void {
  if (level > MAX_LEVELS)
    refuse(path, `is nested over ${MAX_LEVELS} levels deep; flatten the sets`, 'too-deep');
  for (const [index, assertion] of list.entries()) {
    if (level > 1) assertions.parse(assertion, [...path, index]);
    const { type, children, name = '' } = assertion;
    if (SUMMARY_METRICS.includes(name) || name.startsWith(DIMENSION_PREFIX))
      refuse([...path, index, 'name'], `"${name}" is kept for a metric of the criteria; choose another name`);
    const { needs, uses } = RULES[type];
    if (level > 1 && (uses === 'judge' || uses === 'evaluator'))
      refuse([...path, index], `${type} cannot be inside an assert-set; move it to the top level`);
    for (const need of needs) {
      const problem = need(assertion, sample, criteriaOf(sample));
      if (problem) refuse([...path, index], `${type} ${problem}`);
    }
    if (!children) continue;
    if (type !== 'assert-set')
      refuse([...path, index, 'children'], `${type} would ignore them; use an assert-set`);
    checkAssertions(children, sample, [...path, index, 'children'], level + 1);
  }
}

function checkChecks(checks: readonly Check[], sample: Sample, path: Path): void {
  requireDistinct(
    checks.map(({ checkId }) => checkId),
    path,
    'checkId',
  );
  for (const [index, { expectedPointer }] of checks.entries()) {
    if (resolvePointer(sample.expected, expectedPointer) === undefined)
      refuse(
        [...path, index, 'expectedPointer'],
        `the sample has no "expected${expectedPointer}"; add it, or correct the pointer`,
      );
  }
}

function checkRubric(rubric: Rubric, path: Path): void {
  if (Object.keys(rubric).some((name) => !name.trim() || name.length > MAX_DIMENSION_NAME))
    refuse(path, `give each dimension a name of 1 to ${MAX_DIMENSION_NAME} characters`);
  requireWhole(
    Object.values(rubric).map(({ weight }) => weight),
    path,
  );
}
