import type { Reason } from '../../core/comparability.js';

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

export function explainReason(reason: Reason): Reason & { summary: string } {
  return {
    ...reason,
    summary: SUMMARIES[reason.reasonCode.replace('comparability-', '')] ?? reason.reasonCode,
  };
}
