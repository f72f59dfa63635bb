// Makes a fresh clone ready to run. It imports nothing that has to be installed first.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { constants } from 'node:os';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

async function install() {
  // Left to itself, an interrupted npm downloads on in the background and breaks the next attempt.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(signal, () => {
      npm.kill('SIGKILL');
      process.exit(128 + constants.signals[signal]);
    });
  // The build follows anyway, and no dependency needs an install script.
  const npm = spawn('npm', ['ci', '--include=dev', '--ignore-scripts', '--loglevel=error'], {
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  const [code] = await once(npm, 'exit');
  if (code !== 0) process.exit(code ?? 1);
}

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) await install();
await import('./build.js');
