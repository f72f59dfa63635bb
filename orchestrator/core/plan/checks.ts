import { type Path, refuse } from '../../../schemas/errors.js';
import { suggest } from '../../../schemas/validate.js';

export function assertUnique(ids: readonly string[], pathOf: (index: number) => Path): void {
  const seen = new Set<string>();
  for (const [index, id] of ids.entries()) {
    if (seen.has(id)) refuse(pathOf(index), `"${id}" is used twice; give each its own id`, 'duplicate-id');
    seen.add(id);
  }
}

export function assertKnown(id: string, known: readonly string[], noun: string, path: Path): void {
  if (!known.includes(id)) refuse(path, `there is no ${noun} "${id}"; ${suggest(id, known)}`);
}

export function refuseCapability(path: Path, message: string): never {
  refuse(path, message, 'capability-unsupported', 'EVAL_DEFINITION_CAPABILITY_UNSUPPORTED');
}

/** One of the Core's own assumptions did not hold. */
export class InvariantError extends Error {}

/** For lookups that sealing has already shown to succeed. */
export function must<T>(value: T | undefined): T {
  if (value === undefined) throw new InvariantError('a sealed plan refers to something that it lacks');
  return value;
}
