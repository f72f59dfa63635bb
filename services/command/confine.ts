// Keeps the script under test from reading gold answers.
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { refuse } from '../../schemas/errors.js';
import { readablePaths, systemPaths } from '../common/readable.js';
import { ancestry } from '../resources/imports.js';
import { type Access, findLauncher, type Launch } from './launcher.js';

interface Script {
  executablePath: string;
  /** All that it is known to need. */
  files: string[];
  /** Its PATH. */
  path?: string;
  readable?: string[];
  baseDirectory: string;
  /** The real paths of the contract, its dataset and the data directory, where they are known. */
  gold?: string[];
}

/** Returns the function that gives the command line for a trial's own directory. */
export function confine(script: Script): (launch: Launch, directory: string) => Launch {
  const wrap = findLauncher({ confines: true });
  if ('obstacle' in wrap)
    refuse(
      [],
      `cannot keep the program from reading gold answers, since ${wrap.obstacle}; it takes Linux 5.13 with Landlock, and perl. To trust the program instead, set unconfined: true`,
    );
  const { readable, hidden } = accessOf(script);
  return (launch, directory) => wrap(launch, { readable: [...readable, directory], hidden });
}

function accessOf({ executablePath, files, path = '', readable, baseDirectory, gold }: Script): Access {
  if (gold) {
    const asked = readablePaths({ readable, environment: { PATH: '' } }, [], baseDirectory);
    const hidden = gold.filter((path) => !asked.includes(path));
    // The data directory may be the one that holds the script.
    return { readable: files.filter((file) => !hidden.includes(realpathSync(file))), hidden };
  }
  // Gold answers could be anywhere, so it gets only what it needs to run, as an agent does.
  const packages = [...new Set(files.flatMap((file) => ancestry(dirname(realpathSync(file)))))].flatMap(
    (above) => ['node_modules', 'package.json', 'tsconfig.json'].map((name) => join(above, name)),
  );
  const environment = dirname(dirname(executablePath));
  const isVirtual = existsSync(join(environment, 'pyvenv.cfg'));
  const PATH = isVirtual ? path + delimiter + dirname(realpathSync(executablePath)) : path;
  const own = [...files, ...packages, ...(isVirtual ? [environment] : [])];
  return {
    readable: [
      ...systemPaths(baseDirectory),
      ...readablePaths({ readable, environment: { PATH } }, own, baseDirectory),
      ...['/dev', '/proc', '/sys'],
    ],
    hidden: [],
  };
}
