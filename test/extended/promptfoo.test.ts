// `init --from-promptfoo`, from the config to the scores.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it, vi } from 'vitest';
import { evalmesh } from '../support/cli.js';
import { writeFiles } from '../support/files.js';
import { blocksOf, follow, project } from '../support/manual.js';
import { modelAnswering, runImported } from '../support/promptfoo.js';
import { standIn } from '../support/stand-in.js';

const PAGE = 'docs/promptfoo.md';
const init = (cwd, ...flags) =>
  evalmesh(cwd, 'init', 'imported', '--from-promptfoo', 'config.json', ...flags);

afterEach(() => vi.unstubAllEnvs());

it("follows the manual's page", async () => {
  const { url, requests } = await standIn(modelAnswering(['Paris']));
  const cwd = project({ 'promptfooconfig.yaml': blocksOf(PAGE, 'yaml')[0] });
  const shown = await follow(cwd, blocksOf(PAGE, 'sh')[0], { OPENAI_BASE_URL: url, OPENAI_API_KEY: 'key' });
  expect(shown).toContain('Wrote 3 samples and 2 variants to my-eval.');
  expect(readFileSync(join(cwd, 'my-eval/evaluator.mjs'), 'utf8')).toContain('"evalmesh/promptfoo"');
  const asked = requests.map(({ body }) => `${body.model}: ${body.messages.at(-1).content}`);
  expect(asked).toHaveLength(10);
  expect(asked).toContain('gpt-4.1: What is the capital of Chile?');
  expect(asked).toContain(
    'gpt-6-sol: <Output>\nParis\n</Output>\n<Rubric>\nNames the capital of Peru\n</Rubric>',
  );
});

it('sends chats and requests as written, with keys from the environment alone', async () => {
  const { url, requests } = await standIn(modelAnswering(['paris']));
  const address = '{{env.APP_URL}}';
  const cwd = writeFiles({
    'config.json': {
      prompts: [
        '[{"role": "system", "content": "Be {{tone}}."}, {"role": "user", "content": "{{question}}"}]',
      ],
      providers: [
        { id: 'openai:chat:local', config: { apiBaseUrl: `${address}/v1`, apiKey: 'spelled-out-1' } },
        {
          id: `${address}/ask`,
          config: {
            method: 'POST',
            headers: { Authorization: 'Bearer spelled-out-2' },
            body: { turns: '{{prompt}}' },
            transformResponse: 'json.data.replies[0].text',
          },
        },
      ],
      defaultTest: { vars: { tone: 'brief', question: 'Say "hi"' } },
      tests: ['contains', 'icontains'].map((type) => ({ assert: [{ type, value: 'Paris' }] })),
    },
  });
  const { stdout } = await init(cwd);
  expect(stdout).toMatch(
    /Set LOCAL_API_KEY to the value at config.json:\d+ \(providers\[0\].config.apiKey\)/,
  );
  const written = readdirSync(join(cwd, 'imported')).map((name) => readFileSync(join(cwd, 'imported', name)));
  expect(stdout + written.join()).not.toContain('spelled-out');
  expect(requests).toEqual([]);

  for (const [name, value] of Object.entries({
    APP_URL: url,
    LOCAL_API_KEY: 'one',
    HTTP_AUTHORIZATION: 'two',
  }))
    vi.stubEnv(name, value);
  const lines = await runImported(cwd);
  expect(lines.map(({ test, scores }) => `${test + 1}: ${Boolean(scores.pass.value)}`).sort()).toEqual([
    '1: false',
    '1: false',
    '2: true',
    '2: true',
  ]);
  const turns = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'Say "hi"' },
  ];
  expect(requests.find((request) => request.url === '/v1/chat/completions')).toMatchObject({
    headers: { authorization: 'Bearer one' },
    body: { messages: turns, temperature: 0, max_tokens: 1024 },
  });
  expect(requests.find((request) => request.url === '/ask')).toMatchObject({
    headers: { authorization: 'Bearer two' },
    body: { turns },
  });
});

it('stops at what it cannot translate, unless that is to be dropped', async () => {
  const assert = [{ type: 'similar', value: 'a' }, { type: 'is-json' }];
  const cwd = writeFiles({ 'config.json': { prompts: ['Hi'], providers: ['echo'], tests: [{ assert }] } });
  const stopped = await init(cwd);
  expect(stopped.exitCode).toBe(2);
  expect(stopped.stderr).toMatch(/config.json:\d+: tests\[0\].assert\[0\]: "similar" has no counterpart/);
  expect(existsSync(join(cwd, 'imported'))).toBe(false);

  expect((await init(cwd, '--drop-untranslatable')).stdout).toContain('"similar" has no counterpart');
  expect(readFileSync(join(cwd, 'imported/contract.yaml'), 'utf8')).toContain('similar');
  expect((await init(cwd, '--drop-untranslatable')).stderr).toContain('already has contract.yaml');
});
