// Which values of a document are a sample's data, as opposed to settings, where 0.50 plainly means a half.
import type { Path } from '../../../schemas/errors.js';

const DATA_FIELDS = new Set([
  'sampleId',
  'input',
  'expected',
  'executionContext',
  'controls',
  'recorded',
  'cohorts',
  'cluster',
]);
const SETTINGS = new Set(['assertions', 'checks', 'rubric']);

/** For a path within a sample. */
export function isSampleData([field, key]: Path): boolean {
  if (field === 'analysis') return key === 'cluster';
  return field === 'evaluationContext' ? !SETTINGS.has(String(key)) : DATA_FIELDS.has(String(field));
}

/** For a path within a sample set or a contract. */
export function isInlineData(path: Path): boolean {
  const [section, , ...rest] = path[0] === 'dataset' ? path.slice(1) : path;
  return section === 'samples' && isSampleData(rest);
}
