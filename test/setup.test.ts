import { chmodSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { execa } from 'execa';
import { expect, it, vi } from 'vitest';
import { survivorsAmong } from './support/cli.js';
import { writeFiles } from './support/files.js';

/** Sets up a fresh clone, with this script in place of npm. */
function setUp(script) {
  const cwd = writeFiles({ 'package-lock.json': {}, npm: `#!/bin/sh\n${script}` });
  chmodSync(join(cwd, 'npm'), 0o755);
  const env = { PATH: cwd + delimiter + process.env.PATH };
  return execa(process.execPath, [resolve('scripts/setup.js')], { cwd, env, reject: false });
}

it('ends an install that would go on after Ctrl-C', async () => {
  const setup = setUp('trap "" INT TERM; echo $$; exec sleep 100');
  const pid = await new Promise((heard) => setup.stdout.once('data', (text) => heard(Number(text))));
  setup.kill('SIGINT');
  await vi.waitFor(async () => expect(await survivorsAmong([{ pid }])).toEqual([]), { timeout: 30_000 });
  expect((await setup).exitCode).toBe(130);
});

it("fails with npm's own words, and no stack", async () => {
  expect(await setUp('echo no network >&2; exit 7')).toMatchObject({ exitCode: 7, stderr: 'no network' });
});
