// Against a scripted executable, for what the real Codex cannot be made to do. See also test/agents.test.ts.
import { appendFileSync, chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { prepareEvaluation } from '../../orchestrator/apps/library/core.entry.js';
import { executionKey } from '../../orchestrator/core/calls/keys.js';
import { identityDigest } from '../../schemas/service.js';
import { Trace } from '../../schemas/trace.js';
import { createValidator } from '../../schemas/validate.js';
import { declarationOf } from '../../test/support/declarations.js';
import { writeFiles } from '../../test/support/files.js';
import { localApi, served } from '../../test/support/runs.js';
import { callWith, prompt } from '../../test/support/stand-in.js';
import { readEvents } from './events.js';
import { createCodexExecutor, createCodexSdkExecutor } from './executor.js';

afterEach(() => vi.unstubAllEnvs());

const item = (id, fields) => ({ type: 'item.completed', item: { id, ...fields } });
const answer = item('a', { type: 'agent_message', text: 'done' });
const completed = {
  type: 'turn.completed',
  usage: { input_tokens: 9, output_tokens: 0, cached_input_tokens: 4, cache_write_input_tokens: 0 },
};
const failed = (message) => ({ type: 'turn.failed', error: { message } });
const read = (events, outcome = 'completed') =>
  readEvents({
    outcome,
    message: outcome,
    stderr: '',
    stdout: events.map((event) => `${JSON.stringify(event)}\n`).join(''),
  });

describe('events', () => {
  it('tolerate reconnect notices and warnings, and keep only measured usage', () => {
    const notices = [
      { type: 'error', message: 'Reconnecting... 1/5' },
      item('w', { type: 'error', message: 'A warning' }),
    ];
    const { output, usage, failure } = read([...notices, answer, completed]);
    expect([output, failure]).toEqual(['done', undefined]);
    expect(usage).toEqual({ inputTokens: 9, outputTokens: 0, details: { cachedInputTokens: 4 } });
    expect(
      read([answer, { ...completed, usage: { input_tokens: 0, output_tokens: 0 } }]).usage,
    ).toBeUndefined();
  });

  it.each([
    ['codex-incomplete', [{ type: 'error', message: 'Reconnecting... 1/5' }, answer]],
    ['output-missing', [completed]],
    ['codex-failed', [{ type: 'error', message: 'Something else' }, answer, completed]],
    ['codex-failed', ['not an event', answer, completed]],
    ['codex-failed', [answer, completed], 'nonzero-exit'],
    ['codex-output-limit', [answer, completed], 'output-limit'],
    [
      'OMK_CODEX_CLI_UPGRADE_REQUIRED',
      [failed("The 'm' model requires a newer version of Codex.")],
      'nonzero-exit',
    ],
    ['quota-exhausted', [failed("You've hit your usage limit.")], 'nonzero-exit'],
    ['rate-limited', [failed('exceeded retry limit, last status: 429 Too Many Requests')], 'nonzero-exit'],
    ['transport-error', [answer, failed('last status: 429 Too Many Requests')], 'nonzero-exit'],
    ['transport-error', [failed('stream disconnected before completion')], 'nonzero-exit'],
  ])('fail with %s (%#)', (code, events, outcome) => expect(read(events, outcome).failure.code).toBe(code));

  it('are read whatever their fields hold', () => {
    const odd = { toString: 1 };
    const calls = [
      { type: odd },
      { type: 'collab', tool: '' },
      { type: 'mcp_tool_call', server: odd, tool: odd },
    ];
    const { trace } = read([...calls.map((fields, id) => item(id, fields)), answer, completed]);
    expect(createValidator(Trace).parse(trace).toolCalls).toHaveLength(3);
    expect(read([{ type: 'error', message: odd }, answer, completed]).failure.code).toBe('codex-failed');
  });

  it('become a trace', () => {
    const { trace } = read([
      item('1', { type: 'command_execution', command: 'ls', status: 'in_progress' }),
      item('1', {
        type: 'command_execution',
        command: 'ls',
        aggregated_output: 'no',
        exit_code: 2,
        status: 'completed',
      }),
      item('2', { type: 'reasoning', text: 'Hmm' }),
      item('3', { type: 'file_change', changes: [], status: 'completed' }),
      item('4', { type: 'mcp_tool_call', server: 'git', tool: 'log', arguments: {}, status: 'in_progress' }),
      item('5', { type: 'collab_tool_call', tool: 'spawn_agent', status: 'completed' }),
      answer,
      completed,
    ]);
    expect(createValidator(Trace).parse(trace)).toMatchObject({
      numTurns: 5,
      numSubAgents: 1,
      toolCalls: [
        { tool: 'Bash', input: { command: 'ls' }, output: 'no', status: 'failure' },
        { tool: 'Edit', status: 'success' },
        { tool: 'git.log', status: 'unknown', success: false },
        { tool: 'spawn_agent' },
      ],
    });
  });
});

// It answers with what it was given.
const SCRIPT = `#!/usr/bin/env node
const fs = require('node:fs');
if (process.argv[2] === '--version') return console.log('scripted 1');
const { argv, env } = process;
if (argv.includes('sandbox')) process.exit(env.SANDBOX_EXIT ?? 0);
if (env.CODEX_API_KEY) throw new Error('bad key ' + env.CODEX_API_KEY);
const login = fs.realpathSync(env.CODEX_HOME + '/auth.json');
const text = JSON.stringify({ argv, env, login, stdin: fs.readFileSync(0, 'utf8'), home: fs.readdirSync(env.CODEX_HOME) });
console.log(JSON.stringify({ type: 'item.completed', item: { type: 'agent_message', text } }));
console.log('{"type":"turn.completed"}');
`;

async function start(files = {}, options = {}) {
  const baseDirectory = writeFiles({
    codex: SCRIPT,
    'auth.json': '{}',
    'config.toml': 'model = "top"',
    ...files,
  });
  chmodSync(join(baseDirectory, 'codex'), 0o755);
  vi.stubEnv('CODEX_HOME', baseDirectory);
  vi.stubEnv('CODEX_API_KEY', '');
  const executor = await createCodexExecutor({ executablePath: './codex', ...options }, { baseDirectory });
  return { executor, baseDirectory };
}

describe('a trial', () => {
  it("gets the isolation flags, the user's login and nothing else, and is cleaned up", async () => {
    vi.stubEnv('OTHER_SECRET', 'x');
    const { executor, baseDirectory } = await start();
    const seen = JSON.parse((await executor.execute(callWith({ input: '--help' }))).output);
    expect(seen.argv).toEqual(
      expect.arrayContaining(['--ephemeral', '--ignore-user-config', '--ignore-rules', '--model=top']),
    );
    expect(seen).toMatchObject({
      stdin: '--help',
      home: ['auth.json'],
      login: join(baseDirectory, 'auth.json'),
    });
    expect(seen.env.OTHER_SECRET).toBeUndefined();
    expect([existsSync(seen.env.HOME), existsSync(seen.login)]).toEqual([false, true]);
  });

  it('masks the key in a failure', async () => {
    vi.stubEnv('MODEL_KEY', 'sk-secret');
    const { executor } = await start({}, { apiKeyEnv: 'MODEL_KEY' });
    expect((await executor.execute(callWith())).failure.message).toContain('bad key ***');
  });

  it('fails once the binary has changed, which changes the fingerprint', async () => {
    const { executor, baseDirectory } = await start();
    expect(identityDigest((await start()).executor)).toBe(identityDigest(executor));
    expect(identityDigest((await start({ codex: `${SCRIPT};` })).executor)).not.toBe(
      identityDigest(executor),
    );
    appendFileSync(join(baseDirectory, 'codex'), ';');
    expect((await executor.execute(callWith())).failure.code).toBe('service-identity-changed');
  });
});

describe('at the start', () => {
  it('the fingerprint follows a variable in the baseUrl', async () => {
    const identityAt = async (address) => {
      vi.stubEnv('SERVER', address);
      return identityDigest((await start({}, { baseUrl: '{{env.SERVER}}' })).executor);
    };
    expect(await identityAt('http://localhost/a/v1')).not.toBe(await identityAt('http://localhost/b/v1'));
  });

  it.each([
    ['model = "top"\nprofile = "p"\n[profiles.p]\nmodel = "inner"', 'inner'],
    ['\ufeffmodel = "top"\r\nprofile = "p"\r\n[profiles.p]\r\n[profiles.q]\r\nmodel = "other"', 'top'],
    ['[profiles.p]\nmodel = "unselected"', undefined],
  ])('the default model of %j is %s', async (toml, model) => {
    const { executor } = await start({ 'config.toml': toml });
    expect(executor.fingerprintFacets.defaultModel).toBe(model);
    expect(executor.schemas.config.allOf?.[0].required).toEqual(model ? undefined : ['model']);
  });

  it('the default model is in the key of a call only if the variant names none', async () => {
    const dataset = { datasetId: 'd', samples: [{ sampleId: 's', input: 'a', expected: 'a' }] };
    const keyOf = async (toml, config = {}) => {
      const { executor } = await start({ 'config.toml': toml });
      const variants = [{ variantId: 'v', artifact: prompt('Answer.'), execution: { executor, config } }];
      const contract = declarationOf(2, { dataset, variants, decision: undefined });
      const { plan } = await prepareEvaluation(contract);
      return executionKey(plan, {
        ids: { trialIndex: 0 },
        variant: 0,
        sample: {},
        name: { name: 's', task: 't' },
      });
    };
    const named = await keyOf('model = "a"', { model: 'm' });
    for (const toml of ['model = "b"', '']) expect(await keyOf(toml, { model: 'm' })).toBe(named);
    expect(await keyOf('model = "a"')).not.toBe(await keyOf('model = "b"'));
    await expect(keyOf('')).rejects.toThrow('needs the field "model"');
  });

  it('what cannot work is refused', async () => {
    await expect(start({ 'config.toml': '\ntoken = secret' })).rejects.toThrow(
      /config.toml:2 is not valid TOML; correct it$/,
    );
    await expect(start({ 'config.toml': 'model_provider = "own"' })).rejects.toThrow(/"own".*set baseUrl/);
    await expect(start({}, { environment: { SANDBOX_EXIT: '1' } })).rejects.toThrow(/sandbox does not start/);
    await expect(start({}, { readable: ['absent'] })).rejects.toThrow(/absent does not exist/);
    await expect(createCodexSdkExecutor({ packagePath: 'none' }, { baseDirectory: '/' })).rejects.toThrow(
      /npm install/,
    );
  });
});

it('a baseline and mocks are refused at sealing', async () => {
  const { submit } = await localApi([(await served((await start()).executor)).url]);
  const contractWith = (variant) => ({
    schemaVersion: 'evalmesh.contract/v1',
    contractId: 'c',
    version: '1',
    dataset: { datasetId: 'd', version: '1', samples: [{ sampleId: 's', input: 'q', expected: 'a' }] },
    variants: [{ variantId: 'v', executor: { registryId: 'executor:codex', version: '1' }, ...variant }],
    evaluators: [{ evaluatorKind: 'exact-match' }],
  });
  await expect(submit(contractWith({}))).rejects.toThrow(/does not take a baseline/);
  const mockInterception = { strict: true, rules: [{ tool: 'Bash', replies: ['ok'] }] };
  await expect(submit(contractWith({ artifact: prompt('p'), mockInterception }))).rejects.toThrow(
    /pre-tool-call|capabilit/,
  );
});
