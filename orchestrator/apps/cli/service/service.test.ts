import { once } from 'node:events';
import { createRequire } from 'node:module';
import { execaNode } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { writeFile } from '../../../../test/support/files.js';
import { contractOf, localApi } from '../../../../test/support/runs.js';
import { standIn } from '../../../../test/support/stand-in.js';

const cli = createRequire(import.meta.url).resolve('#entry/evalmesh');
const service = (...words) => execaNode(cli, ['service', ...words], { reject: false });

it('serves a model to a run, in which a truncated answer is failed and not scored low', async () => {
  let isLimited = true;
  const model = await standIn(({ body }) => {
    if (isLimited) {
      isLimited = false;
      return { status: 429, headers: { 'retry-after-ms': '1' } };
    }
    const finish_reason = body.messages[0].content === '0' ? 'length' : 'stop';
    return { body: { choices: [{ message: { content: 'yes' }, finish_reason }] } };
  });
  const options = writeFile('options.yaml', `baseUrl: ${model.url}\nversion: other`);
  const child = service('openai', '--options', options, 'api=chat', 'version=1.10', 'maxInFlight=2');
  onTestFinished(async () => {
    child.kill();
    await child;
  });
  const [url] = /http:\S+/.exec(String(await once(child.stderr, 'data')));
  const api = await localApi([url]);
  const contractWith = (config) =>
    contractOf(4, {
      variants: [{ variantId: 'v', executor: { registryId: 'executor:openai', version: '1.10', config } }],
      decision: undefined,
    });
  await expect(api.submit(contractWith({ model: 'm', temprature: 0 }))).rejects.toThrow(/config/);
  const { report } = await api.run(contractWith({ model: 'm' }));
  expect(report.variants[0].coverage).toMatchObject({ planned: 4, succeeded: 3, failed: 1 });
  expect(JSON.stringify(report)).toContain('output-truncated');
  expect(report.analyses['correct:v'].estimate).toBe(1);
});

it.concurrent.each([
  [[], 0, /codex-sdk +Codex through its SDK/],
  [['http', '--list-options'], 0, /endpoint \(required\)/],
  [['gemini'], 2, /"gemini" is not built in; use "command"/],
  [['http', 'endpoint'], 2, /name=value/],
  [['http', '--host', '0.0.0.0'], 2, /--token-env/],
])('evalmesh service %j', async (words, code, text) => {
  const { exitCode, stdout, stderr } = await service(...words);
  expect([exitCode, stdout + stderr]).toEqual([code, expect.stringMatching(text)]);
});
