import { formatPath, type Path } from './errors.js';
import { isObject } from './json.js';

/** These repeat what other fields say, so they are named only when nothing else differs. */
const DERIVED = ['configDigest', 'fingerprint'];

/** The paths at which two JSON values differ, in the notation of a contract. */
export function differingPaths(left: unknown, right: unknown, root: Path = []): string[] {
  const paths = Array.from(findDifferences(left, right, root), ({ path }) => path);
  const telling = paths.filter((path) => !DERIVED.includes(String(path.at(-1))));
  return (telling.length > 0 ? telling : paths).map(formatPath);
}

/** Each deepest place where two JSON values differ. Lists of unequal length differ as a whole. */
export function* findDifferences(
  left: unknown,
  right: unknown,
  path: Path = [],
): Generator<{ path: Path; left: unknown; right: unknown }> {
  if (Array.isArray(left) && Array.isArray(right) && left.length === right.length) {
    for (const [index, item] of left.entries()) yield* findDifferences(item, right[index], [...path, index]);
  } else if (isObject(left) && isObject(right)) {
    const own = (value: Record<string, unknown>, key: string) =>
      Object.hasOwn(value, key) ? value[key] : undefined;
    for (const key of [...new Set([...Object.keys(left), ...Object.keys(right)])].sort())
      yield* findDifferences(own(left, key), own(right, key), [...path, key]);
  } else if (left !== right) {
    yield { path, left, right };
  }
}

/** Names the first few, for a sentence. */
export function listPaths(paths: readonly string[]): string {
  return paths.slice(0, 5).join(', ') + (paths.length > 5 ? ` and ${paths.length - 5} more` : '');
}
