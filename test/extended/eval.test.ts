// `evalmesh eval`, as its page has it.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { blocksOf, shell } from '../support/manual.js';
import { standIn } from '../support/stand-in.js';
import { supportDesk, VERDICT } from '../support/support-desk.js';

const PAGE = 'docs/eval.md';
const UNSET = { OMK_EXECUTOR: undefined, OMK_MODEL: undefined, OMK_JUDGE_MODELS: undefined };

it('follows the manual, and repeats only the calls of the skill whose file was edited', async () => {
  // The model repeats what it was told.
  const model = await standIn(({ url, body }) => {
    if (url === '/v1/chat/completions')
      return { body: { choices: [{ message: { content: VERDICT }, finish_reason: 'stop' }] } };
    const content = [{ type: 'output_text', text: JSON.stringify(body) }];
    return { body: { status: 'completed', output: [{ type: 'message', role: 'assistant', content }] } };
  });
  const cwd = supportDesk();
  const asked = () =>
    model.requests
      .splice(0)
      .flatMap(({ url, body }) => (url === '/v1/responses' ? JSON.stringify(body) : []));
  const run = (script) =>
    shell(cwd, script, { ...UNSET, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'sk-stand-in' });
  const [first, again, saved] = blocksOf(PAGE, 'sh');

  const { exitCode, stdout, stderr } = await run(`${first.trim()} --json`);
  expect(exitCode, stderr).toBe(3);
  expect(stderr.startsWith(blocksOf(PAGE, '')[0])).toBe(true);
  expect(stderr).toContain('secrets: support/.env');
  const { analyses } = JSON.parse(stdout);
  expect([analyses['pass:control'].estimate, analyses['pass:treatment'].estimate]).toEqual([0, 1]);
  expect(analyses['judge:treatment'].estimate).toBe(5);
  expect(asked().map((body) => body.includes('planted'))).toEqual([false, false, false, false]);

  writeFileSync(join(cwd, 'support/facts.md'), 'Refunds take 30 days.');
  expect((await run(again)).exitCode).toBe(3);
  expect(asked().map((body) => body.includes('30 days'))).toEqual([true, true]);

  expect((await run(saved)).exitCode).toBe(3);
  expect(model.requests).toEqual([]);
  expect(readFileSync(join(cwd, 'support.services.yaml'), 'utf8')).not.toContain('sk-stand-in');
});

const SCRIPT = `#!/usr/bin/env node
const { readFileSync: read, readdirSync } = require('node:fs');
const { schemaVersion, resources } = JSON.parse(read(0, 'utf8'));
const { snapshotKind, snapshotPath } = resources.find(({ resourceKind }) => resourceKind === 'artifact');
const [mock] = JSON.parse(read(process.env.OMK_MOCKS_FILE, 'utf8')).mocks;
const files = snapshotKind === 'directory' ? readdirSync(snapshotPath).join() : read(snapshotPath, 'utf8');
const value = [files, mock.return, process.env.HOUSE_LOGIN.length].join(' ');
console.log(JSON.stringify({ schemaVersion, resultStatus: 'completed', output: { value, classification: 'public' } }));`;

it('gives a script its directory, its mocks and a credential, and decides on the expected answers', async () => {
  const samples = Array.from({ length: 12 }, (_, at) => ({
    sampleId: `s${at}`,
    input: { inputKind: 'text', text: `Question ${at}` },
    executionContext: { mocks: [{ tool: 'Read', return: `r${at}` }] },
    expected: `SKILL.md,facts.md r${at} 8`,
  }));
  const cwd = supportDesk({
    'my.cjs': SCRIPT,
    'support/set.json': { schemaVersion: 'omk.eval-sample-set/v3', samples },
  });
  chmodSync(join(cwd, 'my.cjs'), 0o755);
  const model = await standIn(() => ({ status: 500, body: '' }));
  const run = (flags) =>
    shell(cwd, `evalmesh eval --samples support/set.json --control baseline --treatment support ${flags}`, {
      ...UNSET,
      OMK_EXECUTOR: './my.cjs',
      HOUSE_LOGIN: 'me:horse',
      OPENAI_BASE_URL: model.url,
    });
  const { exitCode, stdout, stderr } = await run('--credential HOUSE_LOGIN --json');
  expect(exitCode, stdout + stderr).toBe(0);
  expect(JSON.parse(stdout).analyses['correct:treatment-vs-control'].estimate).toBe(1);

  const refused = await run('--executor openai-api --model m');
  expect([refused.exitCode, refused.stderr]).toEqual([
    2,
    expect.stringMatching(/set\.json:\d+.*mockInterception/),
  ]);
  expect(model.requests).toEqual([]);
});
