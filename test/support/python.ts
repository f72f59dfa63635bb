import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';

export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'evalmesh');

/** The variables under which `python3` is that of an environment, and imports this checkout's package. */
export const pythonVariables = (environment = join(CACHE, 'python')) => ({
  PATH: [join(environment, 'bin'), process.env.PATH].join(delimiter),
  PYTHONPATH: resolve('services/python/src'),
});

/** Whether `.ci/toolchains` has made its environment. CI never goes without. */
export const hasPython = process.env.CI === 'true' || existsSync(join(CACHE, 'python/bin/python3'));
