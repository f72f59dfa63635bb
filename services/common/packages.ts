import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

/**
 * The directory of a package as seen from a file.
 * `require.resolve` cannot find one that is for `import` only.
 */
export function findPackage(name: string, from: string): string | undefined {
  const candidates = (createRequire(from).resolve.paths(name) ?? []).map((modules) => join(modules, name));
  const found = candidates.find((path) => existsSync(path));
  return found && realpathSync(found);
}
