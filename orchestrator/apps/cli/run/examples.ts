import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** A file among the examples that ship with the package. */
export function examplePath(...names: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve('evalmesh/package.json')), 'examples', ...names);
}
