import { findDifferences } from '../../../schemas/differences.js';
import { formatPath } from '../../../schemas/errors.js';
import type { Plan } from '../../../schemas/plan.js';
import {
  type Comparability,
  type ComparabilityInput,
  measurementDesign,
  planAsRun,
  type Reason,
} from '../../core/comparability.js';
import { withhold } from '../access/withhold.js';
import { describeChange, describeChanges } from './changes.js';

const MAX_CHANGES = 100;

const SUMMARIES: Record<string, string> = {
  'design-evaluation-input-mismatch': 'the dataset differs',
  'design-rows-differ': 'the dataset differs, so only the rows that both runs have can be compared',
  'design-evaluation-instrument-mismatch': 'the instrument differs',
  'design-sampling-mismatch': 'the sampling differs',
  'design-projection-mismatch': 'the time limit or the retries differ',
  'design-analysis-mismatch': 'the analyses differ',
  'design-comparison-mismatch': 'the comparisons differ',
  'design-decision-mismatch': 'the decision differs',
  'design-subject-mapping-invalid': 'a paired variant is not in its run',
  'design-undeclared-subject-change': 'the unpaired variants differ',
  'design-conditions-differ': 'the conditions differ',
  'identity-declared-subject-change': 'what is under test differs',
  'evidence-source-untrusted': 'the run failed',
  'evidence-source-absent': 'some scores are missing',
  'evidence-verification-indeterminate': "the outputs' origin or cost is not verified",
  'evidence-runtime-identity-opaque': 'an evaluator or judge can change without a new version',
};

type Run = ComparabilityInput['left'];

/** Gives each reason its words, and says what its fields were and have become. */
export function explainReasons({ reasons, comparisonScope, subjects }: Comparability, left: Run, right: Run) {
  const plans = [planAsRun(left), planAsRun(right)] as const;
  function changesOf({ reasonCode, axis, paths }: Reason): string[] {
    if (axis === 'evidence') return [];
    if (axis === 'identity')
      return subjects.flatMap(({ subjectId, leftVariantId, rightVariantId }) =>
        describeChanges(
          variantOf(plans[0], leftVariantId),
          variantOf(plans[1], rightVariantId),
          `variant ${subjectId}`,
        ),
      );
    const part = reasonCode
      .replace('comparability-design-', '')
      .replace('rows-differ', 'evaluation-input-mismatch');
    const [before, after] = plans.map((plan) => measurementDesign(plan, comparisonScope)[part]);
    if (before) return describeChanges(before, after);
    return [...findDifferences(withhold(plans[0]), withhold(plans[1]))]
      .filter(({ path }) => paths.includes(formatPath(path)))
      .map(describeChange);
  }
  return reasons.map((reason) => ({
    ...reason,
    summary: SUMMARIES[reason.reasonCode.replace('comparability-', '')] ?? reason.reasonCode,
    changes: changesOf(reason).slice(0, MAX_CHANGES),
  }));
}

const variantOf = (plan: Plan, wanted: string) =>
  withhold(plan).variants.find(({ variantId }) => variantId === wanted);
