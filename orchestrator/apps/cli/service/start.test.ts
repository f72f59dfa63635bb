import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { writeFiles } from '../../../../test/support/files.js';
import { standIn } from '../../../../test/support/stand-in.js';
import { startServices } from './start.js';

// It starts a child of its own, and records both processes.
const PROGRAM = `
const child = require('node:child_process').spawn('sleep', ['600']);
require('node:fs').writeFileSync('pids', JSON.stringify([process.pid, child.pid, process.ppid]));
if (process.env.STUBBORN) process.on('SIGTERM', () => {});
if (process.env.SILENT) console.error('still loading');
else require('node:http').createServer((_, response) => response.end(process.argv[2])).listen(process.env.PORT, 'localhost');
`;

function servicesFile(text) {
  const directory = writeFiles({ 'program.cjs': PROGRAM, 'services.yaml': `services:\n${text}` });
  return {
    file: join(directory, 'services.yaml'),
    pids: () => JSON.parse(readFileSync(join(directory, 'pids'), 'utf8')),
  };
}

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // An orphan stays a zombie where nothing reaps it, as in some containers.
    return !(existsSync('/proc') && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')));
  } catch {
    return false;
  }
}

const gone = (pids) => expect.poll(() => pids.filter(isRunning), { timeout: 30_000 }).toEqual([]);

it('attaches, starts a ready-made service and a program, and stops them', async () => {
  const app = await standIn(({ body }) => ({ body: { answer: body } }));
  const { file, pids } = servicesFile(`
  - { url: "${app.url}", tokenRef: "env:TOKEN" }
  - { service: http, endpoint: "${app.url}", output: /answer }
  - start: [node, program.cjs, "port=$PORT"]`);
  const { urls, addresses, close } = await startServices(file);
  onTestFinished(close);
  expect(addresses[0]).toEqual({ url: app.url, tokenRef: 'env:TOKEN' });
  const response = await fetch(`${urls[1]}/evalmesh.v1.ExecutorService/Execute`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ inputJson: '"hello"', configJson: '{}' }),
  });
  expect(await response.json()).toMatchObject({ outputJson: '"hello"' });
  expect(await (await fetch(urls[2])).text()).toBe(`port=${new URL(urls[2]).port}`);
  await close();
  await gone(pids());
});

it.each([
  ['SIGKILL', '{ STUBBORN: "1" }'],
  ['SIGINT', '{ SILENT: "1" }'],
])('leaves nothing behind when its caller dies of %s, with %s', async (signal, env) => {
  const { file, pids } = servicesFile(`  - { start: [node, program.cjs], env: ${env} }`);
  const script = `(await import(${JSON.stringify(import.meta.url.replace('.test', ''))})).startServices(process.argv[1])`;
  const caller = spawn('node', ['--import=tsx', '--input-type=module', '-e', script, file]);
  await expect.poll(pids, { timeout: 60_000 }).toHaveLength(3);
  caller.kill(signal);
  await once(caller, 'exit');
  await gone(pids());
});

it('stops the programs when their host is killed', async () => {
  const { file, pids } = servicesFile('  - start: [node, program.cjs]');
  await startServices(file);
  process.kill(pids()[2], 'SIGKILL');
  await gone(pids());
});

it.each([
  [
    'start: [node, -e, "console.error(`no module`); process.exit(3)"]',
    /:2: services\[0\].start: node exited with code 3 .*\nno module/,
  ],
  [
    '{ start: [node, program.cjs], env: { SILENT: "1" }, startTimeoutMs: 50 }',
    /did not listen on \$PORT within 50 ms/,
  ],
  ['start: [no-such-program]', /no-such-program was not found/],
  ['start: [./program.cjs]', /chmod \+x/],
  ['start: node program.cjs', /must be a list/],
  ['service: claude', /:2: services\[0\].service: "claude" is not built in; use "command"/],
  ['service: opnai', /did you mean "openai"/],
  ['service: openai\n    baseURL: x', /:3: services\[0\].baseURL: unknown field; did you mean "baseUrl"/],
  ['url: localhost:8081', /:2: services\[0\]: .* must start with http/],
  ['name: x', /needs one of "url"/],
])('explains %s', async (entry, message) => {
  await expect(startServices(servicesFile(`  - ${entry}`).file)).rejects.toThrow(message);
});
