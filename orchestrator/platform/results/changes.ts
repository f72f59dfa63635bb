// How two plans differ, by the names that their author gave things.

import { findDifferences } from '../../../schemas/differences.js';
import { formatPath, type Path } from '../../../schemas/errors.js';
import { isObject } from '../../../schemas/json.js';

const SHOWN_LENGTH = 60;
const CONTEXT_LENGTH = 15;
/** The lists whose items have names: what to call an item, and the field that names it. */
const NAMED: Record<string, [noun: string, field: string]> = {
  evaluators: ['evaluator', 'evaluatorId'],
  judges: ['judge', 'memberId'],
  rubrics: ['rubric', 'metricId'],
  metrics: ['metric', 'metricId'],
  ratios: ['metric', 'metricId'],
  analyses: ['analysis', 'analysisId'],
  members: ['member', 'analysisId'],
  criteria: ['criterion', 'analysisId'],
  comparisons: ['comparison', 'comparisonId'],
  analysisCohorts: ['cohort', 'cohortId'],
  runtimes: ['service', 'registryId'],
};
/** Starts a key that stands for a named item. */
const MARK = '\0';
/** They repeat what other fields say, so they are named only when nothing else differs. */
const DERIVED = ['configDigest', 'fingerprint'];

interface Difference {
  path: Path;
  left: unknown;
  right: unknown;
}

/** Such as `evaluator tone, service judge:house: version was "1", and is now "2"`. */
export function describeChanges(left: unknown, right: unknown, owner?: string): string[] {
  const all = [...findDifferences(byName(left), byName(right), owner ? [MARK + owner] : [])];
  const telling = all.filter(({ path }) => !DERIVED.includes(String(path.at(-1))));
  return [...new Set((telling.length > 0 ? telling : all).map(describeChange))];
}

/** Puts named items under their names, so that one more evaluator is not a change to all that follow it. */
function byName(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(byName);
  if (!isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, part]): [string, unknown][] => {
    // These only wrap what a contract writes without them.
    if ((key === 'spec' || key === 'descriptor') && isObject(part)) return Object.entries(byName(part) ?? {});
    const [noun, field] = (Object.hasOwn(NAMED, key) && NAMED[key]) || [];
    const own = byName(part);
    if (!field || !Array.isArray(own) || !own.every((item) => isObject(item) && field in item))
      return [[key, own]];
    return own.map((item) => [`${MARK}${noun} ${item[field]}`, item]);
  });
  return Object.fromEntries(entries);
}

export function describeChange({ path, left, right }: Difference): string {
  const last = path.findLastIndex((key) => String(key).startsWith(MARK));
  const names = path.slice(0, last + 1).map((key) => String(key).replace(MARK, ''));
  const subject = [names.join(', '), formatPath(path.slice(last + 1))].filter(Boolean).join(': ');
  if (last === path.length - 1) return `${subject} was ${left === undefined ? 'added' : 'removed'}`;
  if ([left, right].every((side) => String(side).startsWith('sha256:'))) return `${subject} changed`;
  const [before = 'not set', after = 'not set'] = [JSON.stringify(left), JSON.stringify(right)];
  // A long prompt is shown from just before its first edit.
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = Math.max(before.length, after.length) > SHOWN_LENGTH ? Math.max(0, same - CONTEXT_LENGTH) : 0;
  const excerpt = (text: string) =>
    (from > 0 ? '…' : '') +
    text.slice(from, from + SHOWN_LENGTH).toWellFormed() +
    (text.length > from + SHOWN_LENGTH ? '…' : '');
  return `${subject} was ${excerpt(before)}, and is now ${excerpt(after)}`;
}
