import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { runProcess } from './process.js';

const sh = (script, options = {}) =>
  runProcess({
    executablePath: '/bin/sh',
    arguments: ['-c', script],
    environment: { PATH: process.env.PATH },
    ...options,
  });

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

const expectStopped = (pid) => {
  expect(Number(pid)).toBeGreaterThan(1);
  return expect.poll(() => isRunning(Number(pid)), { timeout: 20_000 }).toBe(false);
};

test('passes input and arguments as they are, and inherits no variable', async () => {
  expect(await sh('cat', { input: 'größe 好' })).toMatchObject({ outcome: 'completed', stdout: 'größe 好' });
  const echoed = await runProcess({ executablePath: '/bin/echo', arguments: ['$HOME; *'], environment: {} });
  expect(echoed.stdout).toBe('$HOME; *\n');
  const listed = await runProcess({ executablePath: '/usr/bin/env', environment: { ONLY: '1' } });
  expect(listed.stdout).toBe('ONLY=1\n');
});

test.each([
  ['nonzero-exit', 'exit 3', {}],
  ['nonzero-exit', 'kill -9 $$', {}],
  ['timed-out', 'sleep 60', { timeoutMs: 20 }],
  ['output-limit', 'yes', { maxOutputBytes: 100 }],
  ['output-limit', 'yes >&2', { maxOutputBytes: 100 }],
  ['completed', 'printf 123; printf 123 >&2', { maxOutputBytes: 3 }],
  ['completed', 'true', { input: 'unread'.repeat(1e6) }],
  ['not-utf8', "printf 'Z\\374rich'", {}],
  ['completed', "printf 'Z\\374rich' >&2", {}],
  ['aborted', 'true', { signal: AbortSignal.abort() }],
  ['spawn-failed', '', { executablePath: '/no/such/program' }],
  ['spawn-failed', '\0', {}],
])('reports %s for %j', async (outcome, script, options) => {
  expect((await sh(script, options)).outcome).toBe(outcome);
});

test('holds a dialogue', async () => {
  const onLine = (line, stdin) => line === 'got a' && stdin.end('b\n');
  const { stdout } = await sh('while read x; do echo got $x; done', { input: 'a\n', onLine });
  expect(stdout).toBe('got a\ngot b\n');
});

test.runIf(process.platform === 'linux').each([
  ['ignores SIGTERM', `sh -c 'trap "" TERM; echo $$; sleep 60' & wait`],
  ['has its own session', `setsid sh -c 'trap "" TERM; echo $$; sleep 60' & wait`],
])('an abort stops a grandchild that %s', async (_, script) => {
  const controller = new AbortController();
  const { outcome, stdout } = await sh(script, {
    signal: controller.signal,
    onLine: () => controller.abort(),
  });
  expect(outcome).toBe('aborted');
  await expectStopped(stdout);
});

test.runIf(process.platform === 'linux').each(['sleep 600 &', 'sleep 600 >/dev/null 2>&1 &'])(
  'stops what a finished child left behind: %s',
  async (start) => {
    const { outcome, stdout } = await sh(`${start} echo $!`);
    expect(outcome).toBe('completed');
    await expectStopped(stdout);
  },
);

test.runIf(process.platform === 'linux')('children do not outlive the service', async () => {
  const service = `
    import { runProcess } from ${JSON.stringify(new URL('process.ts', import.meta.url))};
    runProcess({
      executablePath: '/bin/sh', arguments: ['-c', 'sleep 600 & echo $!; wait'], environment: process.env,
      onLine(pid) { console.log(pid); process.kill(process.pid, 'SIGTERM'); },
    });`;
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--import=tsx',
    '--input-type=module',
    '-e',
    service,
  ]).catch((error) => error);
  await expectStopped(stdout);
});
