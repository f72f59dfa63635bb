// The project of the pages on `eval` and the dsh plugin.
import { blocksOf, project } from './manual.js';

export const supportDesk = (more = {}) =>
  project({
    'samples.yaml': blocksOf('docs/eval.md', 'yaml')[0],
    'old.md': 'Be brief.',
    'support/SKILL.md': 'Answer from facts.md, as {{it is}}.',
    'support/facts.md': 'Refunds take 14 days. We are open 9 to 5.',
    'support/.env': 'PASSWORD=planted',
    ...more,
  });

export const VERDICT = '{"scores":[{"metricId":"rubric.clear","score":5,"reason":"Clear."}]}';
