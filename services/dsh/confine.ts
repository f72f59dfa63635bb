// dsh's sandbox limits only writing, and its file tools run in its own process. So all of it runs under
// Landlock, through the launcher that it ships.
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { refuse } from '../../schemas/errors.js';
import { findPackage } from '../common/packages.js';
import { runProcess } from '../resources/process.js';

const LAUNCHER = `@deepseek-ai/node-addon-landlock-run-${process.platform}-${process.arch}`;

/** Returns the function that gives the command line for a trial's directory. */
export async function confine(executablePath: string, dshArguments: string[], readable: string[]) {
  const directory = findPackage(LAUNCHER, realpathSync(executablePath));
  const launcher = directory && join(directory, 'bin/landlock-run');
  if (!launcher || !(await works(launcher)))
    refuse(
      [],
      'cannot keep dsh from reading gold answers, which takes Linux with Landlock and the optional dependencies ' +
        'of dsh; run it where there are none, such as in a container, with unconfined: true',
    );
  const grants = [...[...readable, '/proc', '/sys'].flatMap((path) => ['--ro', path]), '--rw', '/dev'];
  return (root: string) => ({
    executablePath: launcher,
    arguments: [...grants, '--rw', root, '--', realpathSync(executablePath), ...dshArguments],
  });
}

async function works(executablePath: string): Promise<boolean> {
  const { outcome } = await runProcess({ executablePath, arguments: ['--probe'], environment: {} });
  return outcome === 'completed';
}
