import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { writeFiles } from '../../../../test/support/files.js';
import { choose, describeChoice } from './choice.js';

const chosen = async (flags, isJudged = true) => describeChoice(await choose(flags, isJudged));

beforeEach(() => {
  for (const name of ['OMK_EXECUTOR', 'OMK_MODEL', 'OMK_JUDGE_MODELS']) vi.stubEnv(name, '');
  vi.stubEnv(
    'CODEX_HOME',
    writeFiles({ 'config.toml': 'model="top"\nprofile="p"\n[profiles.p]\nmodel="mine"' }),
  );
});
afterEach(() => vi.unstubAllEnvs());

it('takes a flag before its variable, and the variable before the default', async () => {
  expect(await chosen({})).toEqual([
    'Executor: codex (from the default)',
    "Model: mine (from Codex's config.toml)",
    'Judges: codex:mine (from the default)',
  ]);
  vi.stubEnv('OMK_EXECUTOR', 'openai-api');
  vi.stubEnv('OMK_MODEL', 'small');
  vi.stubEnv('OMK_JUDGE_MODELS', 'codex:a, openai-api:qwen3:8b');
  expect(await chosen({})).toEqual([
    'Executor: openai-api (from OMK_EXECUTOR)',
    'Model: small (from OMK_MODEL)',
    'Judges: codex:a, openai-api:qwen3:8b (from OMK_JUDGE_MODELS)',
  ]);
  expect(await chosen({ executor: 'codex-sdk', model: 'large', judgeModels: 'codex:b' })).toEqual([
    'Executor: codex-sdk (from --executor)',
    'Model: large (from --model)',
    'Judges: codex:b (from --judge-models)',
  ]);
});

it.each([
  [{ executor: 'claude' }, '--executor: "claude" is not built in'],
  [{ executor: 'node my.mjs' }, 'no shell reads it'],
  [{ executor: './absent.mjs' }, 'does not exist'],
  [{ executor: '' }, '--executor: is empty'],
  [{ executor: 'openai-api' }, '--model: is needed'],
  [{ executor: process.execPath, model: 'm' }, '--judge-models: is needed'],
  [{ judgeModels: 'large' }, '"large" is not EXECUTOR:MODEL'],
  [{ judgeModels: 'codex:a,codex:a' }, 'names codex:a twice'],
  [{ judgeModels: 'LICENSE:a,./docs/../LICENSE:a' }, 'names ./LICENSE:a twice'],
])('refuses %j', async (flags, message) => {
  await expect(chosen(flags)).rejects.toThrow(message);
});
