import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const packagePath = (...names: string[]) =>
  join(dirname(createRequire(import.meta.url).resolve('evalmesh/package.json')), ...names);

/** A file among the examples that ship with the package. */
export const examplePath = (...names: string[]): string => packagePath('examples', ...names);

/** The Python package is installed from this folder. Its name on PyPI is not ours. */
export const pythonPackagePath = (): string => packagePath('services', 'python');
