// Makes a fresh clone ready to run. It imports nothing that has to be installed first.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (command) => execSync(command, { stdio: ['ignore', 'inherit', 'inherit'] });

// The build follows anyway, and no dependency needs an install script.
if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  run('npm ci --include=dev --ignore-scripts --loglevel=error');
}
run('node scripts/build.js');
