import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { evalmeshRun, medianOf, program, table, whole, workload } from './harness.js';
import { cache } from './peers.js';

const venv = join(cache, 'bench-python');

export function providePython() {
  execFileSync('python3', ['-m', 'venv', venv]);
  execFileSync(join(venv, 'bin/pip'), ['install', '--quiet', './services/python']);
}

export async function python() {
  const calls = 20_000;
  const directory = await workload(calls);
  const row = table('No delay, 64 in flight, through the Python package', 'Function', 'Calls', 'Calls/s');
  for (const [name, mode] of [
    ['`async def`', 'async'],
    ['`def`', 'def'],
  ]) {
    const start = [join(venv, 'bin/python'), program('echo.py'), mode];
    writeFileSync(join(directory, 'services.json'), JSON.stringify({ services: [{ start }] }));
    const { seconds } = await medianOf(3, () => evalmeshRun(directory, ['--services', 'services.json']));
    row(name, whole(calls), whole(calls / seconds));
  }
}
