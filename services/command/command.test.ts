import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { canonicalJson, digestBytes, digestJson } from '../../schemas/json.js';
import { identityDigest } from '../../schemas/service.js';
import { createValidator } from '../../schemas/validate.js';
import { tarOf } from '../../test/support/tar.js';
import { createPrivateDirectory } from '../resources/workspace.js';
import { putResource } from '../sdk/resources.js';
import { CommandOptions, createCommandExecutor } from './command.js';
import { createReader, responseOf } from './response.js';
import { createScriptJudge, readJudgeReply } from './script-judge.js';
import { createSubprocessCommandExecutor } from './subprocess-command.js';

const SUBPROCESS = 'omk.subprocess-command-exchange/v1';
const CUSTOM = 'omk.custom-executor-exchange/v1';
const usage = { inputTokens: 19, outputTokens: 2 };

afterEach(() => vi.unstubAllEnvs());

/** Writes the program `./run`, and returns its directory. */
async function program(text) {
  const { path, remove } = await createPrivateDirectory();
  onTestFinished(remove);
  writeFileSync(join(path, 'run'), text.startsWith('#!') ? text : `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  return path;
}

async function executorOf(text, options = {}) {
  const baseDirectory = await program(text);
  const parsed = createValidator(CommandOptions).parse({ executablePath: './run', ...options });
  return Object.assign(createCommandExecutor(parsed, { baseDirectory }), { baseDirectory });
}

const print = (value) => `printf '%s' '${JSON.stringify(value)}'`;
const completed = (schemaVersion, fields) => print({ schemaVersion, resultStatus: 'completed', ...fields });
const refusal = (schemaVersion, code) =>
  print({ schemaVersion, resultStatus: 'failed', error: { code, stage: 'execution' }, usage });

/** A custom executor whose output is the value of an expression over `request`. */
const computing = (expression) => `#!/usr/bin/env node
const fs = require('node:fs');
const request = JSON.parse(fs.readFileSync(0, 'utf8'));
const resource = ({ resourceId }) => request.resources.find((entry) => entry.resourceId === resourceId);
const read = (descriptor) => fs.readFileSync(resource(descriptor).snapshotPath, 'utf8');
const output = { value: ${expression}, classification: 'public' };
console.log(JSON.stringify({ schemaVersion: '${CUSTOM}', resultStatus: 'completed', output }, null, 2));`;

const callOf = (fields = {}) => ({
  runId: 'run-42',
  executionPlanDigest: digestJson('plan'),
  sampleId: 'peru',
  variantId: 'terse',
  trialIndex: 0,
  input: 'What is the capital of Peru?',
  config: {},
  artifact: { name: 'terse', kind: 'prompt', source: 'inline', content: 'Reply with the city name only.' },
  idempotencyKey: 'key',
  attemptNumber: 1,
  signal: new AbortController().signal,
  ...fields,
});

async function once(executor, fields) {
  const { durationMs: _, ...reply } = await timed(executor, fields);
  return reply;
}

async function timed(executor, fields) {
  const call = callOf(fields);
  if (executor.execute) return executor.execute(call);
  const session = await executor.openSession(call);
  if (session.failure) return session;
  return Promise.resolve(session.execute(call)).finally(() => session.close());
}

async function workspaceOf(archive) {
  const digest = digestBytes(archive);
  await putResource(digest, archive);
  return { controls: { workspace: { digest } } };
}

describe.each([
  ['custom-executor', CUSTOM, (value) => ({ value, classification: 'public' })],
  ['subprocess-command', SUBPROCESS, (value) => value],
])('a %s program', (protocol, version, content) => {
  test.each([false, true])('reports its own time, with unconfined: %s', async (unconfined) => {
    const script = `test -e /dev/fd/3 && exit 1; ${completed(version, { output: content('a') })}`;
    const reply = await timed(await executorOf(script, { protocol, unconfined }));
    expect(reply).toMatchObject({ output: 'a', durationMs: expect.any(Number) });
  });

  test('is said to be killed by the signal that killed it', async () => {
    const { failure } = await once(await executorOf('kill -TERM $$', { protocol }));
    expect(failure.message).toContain('killed by SIGTERM');
  });

  test('has its credentials masked, and an output that holds one is not scored', async () => {
    const key = 'sk-0123456789';
    vi.stubEnv('TOKEN', key);
    const options = { protocol, credentials: ['TOKEN'], capabilities: { trace: 'optional' } };
    const replyOf = async (script) => once(await executorOf(script, options));
    expect(await replyOf(completed(version, { output: content('a'), trace: content([key]) }))).toMatchObject({
      output: 'a',
      trace: ['***'],
    });
    expect(await replyOf(completed(version, { output: content(`is ${key}`) }))).toMatchObject({
      output: 'is ***',
      failure: { code: 'credential-echoed' },
    });
    expect(JSON.stringify(await replyOf(refusal(version, key)))).not.toContain(key);
  });
});

test("a judge's credentials are masked in its text and its error", async () => {
  vi.stubEnv('TOKEN', 'sk-0123456789');
  const baseDirectory = await program(print({ output: 'sk-0123456789?', error: 'bad sk-0123456789' }));
  const judge = createScriptJudge({ executablePath: './run', credentials: ['TOKEN'] }, { baseDirectory });
  expect(await judge.invoke(callOf())).toEqual({
    output: '***?',
    failure: { code: 'script-failed', message: 'bad ***' },
  });
});

describe('subprocess-command', () => {
  const protocol = 'subprocess-command';

  test('sends one canonical line, and reads the reply', async () => {
    const directory = await program(`cat >request; ${completed(SUBPROCESS, { output: null, usage })}`);
    const executor = createSubprocessCommandExecutor({
      executorId: 'geo-qa',
      version: '1.4.0',
      command: { executablePath: join(directory, 'run'), workingDirectory: directory },
    });
    const extra = { config: { temperature: 0 }, controls: { allowedTools: [] } };
    expect(await once(executor, extra)).toEqual({ output: null, usage });
    expect(readFileSync(join(directory, 'request'), 'utf8')).toBe(
      '{"artifact":{"content":"Reply with the city name only.","kind":"prompt","name":"terse","source":"inline"},' +
        `"attempt":{"attemptNumber":1},"executor":{"executorId":"geo-qa","version":"1.4.0"},"schemaVersion":"${SUBPROCESS}",` +
        '"trial":{"allowedTools":[],"config":{"temperature":0},"input":"What is the capital of Peru?","sampleId":"peru","trialIndex":0,"variantId":"terse"}}\n',
    );
  });

  const string = { type: 'string' };
  const code = (suffix) => `OMK_SUBPROCESS_COMMAND_${suffix}`;
  test.each([
    [code('ISOLATION_UNSUPPORTED'), 'true', {}, { controls: { mcpConfig: {} } }],
    ['EVAL_RUNTIME_EXECUTOR_INPUT_INVALID', 'true', { schemas: { input: string } }, { input: 1 }],
    ['EVAL_RUNTIME_EXECUTOR_TARGET_CONFIG_INVALID', 'true', { schemas: { config: { required: ['a'] } } }],
    [code('SPAWN_FAILED'), '#!/no/such/interpreter\n'],
    ['cancelled', 'true', {}, { signal: AbortSignal.abort() }],
    [code('TIMEOUT'), 'sleep 60', { timeoutMs: 20 }],
    [code('OUTPUT_LIMIT'), 'yes >&2', { maxOutputBytes: 1000 }],
    [code('NONZERO_EXIT'), `${completed(SUBPROCESS, { output: 1 })}; exit 1`],
    [code('RESPONSE_INVALID'), `echo debug; ${completed(SUBPROCESS, { output: 1 })}`],
    [code('RESPONSE_INVALID'), completed(SUBPROCESS, { output: 1, extra: 1 })],
    [code('RESPONSE_INVALID'), completed(SUBPROCESS, { output: 0 }).replace(':0', ':1e999')],
    [code('RESPONSE_INVALID'), completed(CUSTOM, { output: 1 })],
  ])('fails with %s', async (code, text, options = {}, call = {}) => {
    const reply = await once(await executorOf(text, { protocol, ...options }), call);
    expect(reply).toEqual({ failure: { code, message: expect.any(String) } });
  });

  test.each([
    [code('OUTPUT_INVALID'), completed(SUBPROCESS, { usage })],
    [code('OUTPUT_INVALID'), completed(SUBPROCESS, { usage, output: 1 }), { output: string }],
    [code('TRACE_INVALID'), completed(SUBPROCESS, { usage, output: 1, trace: 1 })],
    [code('TRACE_INVALID'), completed(SUBPROCESS, { usage, output: 1, trace: 1 }), { trace: string }],
    ['transport-error', refusal(SUBPROCESS, 'transport-error')],
    ['command-failed', refusal(SUBPROCESS, 'the answer was Lima')],
  ])('fails with %s, and keeps the usage', async (code, text, schemas = {}) => {
    const reply = await once(await executorOf(text, { protocol, schemas }));
    expect(reply).toMatchObject({ failure: { code }, usage });
  });

  test('cannot declare resources', async () => {
    const options = { protocol, capabilities: { mcp: 'native-config' } };
    await expect(executorOf('true', options)).rejects.toThrow('capabilities.mcp');
  });
});

describe('custom-executor', () => {
  test('hands over the artifact as a snapshot, and the config in its places', async () => {
    const executor = await executorOf(
      computing('[request, read(request.trial.targetConfig.behavior.artifact)]'),
    );
    const reply = await once(executor, { config: { model: 'small-1', topK: 3 } });
    const [request, content] = reply.output;
    const hex = '3b71a4e8961d22c730725147a4164dd63389ba4502a4835fabca453671fc64c4';
    const resourceId = `artifact-22ae9df4ee0c428c-${hex}`;
    const artifact = {
      resourceId,
      digest: `sha256:${hex}`,
      mediaType: 'text/markdown',
      classification: 'sensitive',
      size: 30,
    };
    const digest = expect.stringMatching(/^sha256:[0-9a-f]{64}$/);
    expect(content).toBe('Reply with the city name only.');
    expect(request).toEqual({
      schemaVersion: CUSTOM,
      attempt: { attemptId: digest, attemptNumber: 1 },
      isolation: { runIsolationKey: digest, sessionIsolationKey: digest, trialIsolationKey: digest },
      run: { runId: 'run-42', executionPlanDigest: digest },
      resources: [
        {
          resourceId,
          descriptor: artifact,
          resourceKind: 'artifact',
          leaseMode: 'immutable-snapshot',
          snapshotKind: 'file',
          snapshotPath: expect.any(String),
        },
      ],
      trial: {
        sampleId: 'peru',
        targetId: 'terse',
        protocolId: 'omk.invoke/v1',
        input: 'What is the capital of Peru?',
        targetConfig: {
          behavior: { artifact, config: { classification: 'sensitive', value: { topK: 3 } } },
          runtime: { model: 'small-1' },
        },
        executionControl: {
          workspace: { workspaceMode: 'not-required' },
          tools: { toolPolicyKind: 'runtime-default' },
          mcp: { mcpMode: 'not-required' },
          mockInterception: { mockInterceptionMode: 'not-required' },
        },
        trialIndex: 0,
        trialId: digest,
        executionCoordinateDigest: digest,
        schedulingBlockId: digest,
        samplingUnitIds: {},
      },
    });
    expect(existsSync(request.resources[0].snapshotPath)).toBe(false);
  });

  test('hands over the tool list, the MCP configuration and the mock plan', async () => {
    const executor = await executorOf(
      computing(`(({ tools, mcp, mockInterception }) => {
        const plan = JSON.parse(read(mockInterception.descriptor));
        const rules = plan.rules.map(({ mockId, rule, payloads }) => [mockId, read(rule), payloads.map(read)]);
        return { tools, mcp: read(mcp.descriptor), ...plan, rules, ids: request.resources.map((entry) => entry.resourceId) };
      })(request.trial.executionControl)`),
    );
    const rules = [
      { tool: 'Bash', match: { command_glob: 'ls*' }, replies: ['same', { exit: 1 }] },
      { tool: '*', replies: ['same'] },
    ];
    const controls = {
      allowedTools: [],
      mcpConfig: { mcpServers: {} },
      mockInterception: { strict: true, rules },
    };
    const { output, classification } = await once(executor, { controls });
    expect(classification).toBe('secret');
    expect(output).toEqual({
      tools: { toolPolicyKind: 'allow-list', allowedTools: [] },
      mcp: '{"mcpServers":{}}',
      schemaVersion: 'omk.mock-interception-plan/v1',
      strict: true,
      rules: [
        ['mock-1', '{"match":{"command_glob":"ls*"},"tool":"Bash"}', ['same', '{"exit":1}']],
        ['mock-2', '{"tool":"*"}', ['same']],
      ],
      ids: [...new Set(output.ids)].sort(),
    });
  });

  test('a workspace is kept across retries, and is fresh for the next trial', async () => {
    const executor = await executorOf(
      computing(`(fs.appendFileSync('log', '+'), [process.cwd(), resource(request.trial.executionControl.workspace.descriptor).baseSnapshotPath]
        .map((directory) => fs.readFileSync(directory + '/log', 'utf8')))`),
    );
    const fields = await workspaceOf(tarOf({ path: 'log', content: 'start' }));
    const session = await executor.openSession(callOf(fields));
    await session.execute(callOf(fields));
    expect((await session.execute(callOf({ ...fields, attemptNumber: 2 }))).output).toEqual([
      'start++',
      'start',
    ]);
    expect((await once(executor, fields)).output).toEqual(['start+', 'start']);
    await session.close();
  });

  test('sees PATH, its variables and its credentials, and nothing else', async () => {
    vi.stubEnv('TOKEN', 'secret');
    const options = { environment: { MODE: 'a' }, credentials: ['TOKEN'] };
    const { output } = await once(await executorOf(computing('process.env'), options));
    expect(output).toEqual({
      PATH: process.env.PATH,
      MODE: 'a',
      TOKEN: 'secret',
      TMPDIR: expect.stringContaining('evalmesh-trial-'),
    });
  });

  test('finds a script that is named relative to the options', async () => {
    const executor = await executorOf(computing('7'), { executablePath: 'node', arguments: ['run'] });
    expect((await once(executor)).output).toBe(7);
  });

  test('may complete with no output, and an empty usage is none', async () => {
    const trace = { value: [1], classification: 'secret' };
    const reply = await once(await executorOf(completed(CUSTOM, { trace, usage: {} })));
    expect(reply).toEqual({ trace: [1], classification: 'secret' });
  });

  const edit = ({ baseDirectory }) => writeFileSync(join(baseDirectory, 'run'), '#!/bin/sh\n');
  test.each([
    ['OUTPUT_INVALID', print({ ok: true, output: 'Lima' })],
    ['OUTPUT_INVALID', 'echo Lima'],
    ['OUTPUT_INVALID', completed(CUSTOM, { output: 'Lima' })],
    ['OUTPUT_INVALID', completed('omk.custom-command-exchange/v1', {})],
    ['EXIT_NONZERO', 'echo private >&2; exit 1'],
    ['CANCELLED', 'sleep 60', () => ({ signal: AbortSignal.timeout(50) })],
    ['OUTPUT_LIMIT_EXCEEDED', 'yes'],
    ['SPAWN_FAILED', 'true', ({ baseDirectory }) => chmodSync(join(baseDirectory, 'run'), 0o644)],
    ['IDENTITY_CHANGED', 'true', edit],
    ['IDENTITY_CHANGED', 'true', ({ baseDirectory }) => rmSync(join(baseDirectory, 'run'))],
    ['RESOURCE_INVALID', 'true', () => workspaceOf(tarOf({ path: '../outside' }))],
    ['MOCK_CONFIG_INVALID', 'true', () => ({ controls: { mockInterception: { strict: true, rules: [] } } })],
    ['WORKSPACE_LEASE_MISSING', 'true', () => ({ controls: { workspace: { directory: '.' } } })],
    [
      'WORKING_DIRECTORY_CREATE_FAILED',
      'true',
      ({ baseDirectory }) => void vi.stubEnv('TMPDIR', join(baseDirectory, 'absent')),
    ],
  ])('fails with %s', async (suffix, text, prepare = () => ({})) => {
    const executor = await executorOf(text);
    const { failure } = await once(executor, await prepare(executor));
    expect(failure.code).toBe(`OMK_CUSTOM_EXECUTOR_${suffix}`);
    expect(failure.message).not.toContain('private');
  });

  test('reports a failure with its usage', async () => {
    const reply = await once(await executorOf(refusal(CUSTOM, 'SERVICE_UNAVAILABLE')));
    expect(reply).toMatchObject({ failure: { code: 'SERVICE_UNAVAILABLE' }, usage });
  });

  test('refuses an attempt with other controls, or after the trial', async () => {
    const session = await (await executorOf('true')).openSession(callOf());
    const other = await session.execute(callOf({ controls: { allowedTools: [] } }));
    expect(other.failure.code).toBe('OMK_CUSTOM_EXECUTOR_EXECUTION_CONTROL_MISMATCH');
    await session.close();
    expect((await session.execute(callOf())).failure.code).toBe(
      'OMK_CUSTOM_EXECUTOR_TRIAL_LIFECYCLE_INVALID',
    );
  });

  test('reports a directory that it cannot remove', async () => {
    const executor = await executorOf('true');
    const parent = join(executor.baseDirectory, 'tmp');
    mkdirSync(parent);
    vi.stubEnv('TMPDIR', parent);
    const session = await executor.openSession(callOf());
    rmSync(parent, { recursive: true });
    writeFileSync(parent, '');
    await expect(session.close()).rejects.toMatchObject({
      code: 'OMK_CUSTOM_EXECUTOR_WORKING_DIRECTORY_DISPOSE_FAILED',
    });
  });

  test('with mockTools, each attempt gets fresh counters, and its trace gets their totals', async () => {
    const ask = (tool) => `$(echo '{"tool":"${tool}","input":{}}' | "$EVALMESH_MOCK_HOOK")`;
    const executor = await executorOf(
      `printf '{"schemaVersion":"${CUSTOM}","resultStatus":"completed","trace":{"value":{},"classification":"public"},"output":{"classification":"public","value":[%s,%s]}}' "${ask('shell')}" "${ask('Read')}"`,
      { mockTools: true },
    );
    expect(executor.capabilities.mockInterception).toBe('pre-tool-call');
    const call = callOf({
      controls: { mockInterception: { strict: true, rules: [{ tool: 'Bash', replies: ['1st', '2nd'] }] } },
    });
    const session = await executor.openSession(call);
    for (const attemptNumber of [1, 2]) {
      expect(await session.execute({ ...call, attemptNumber })).toEqual({
        output: [{ decision: 'mock', reply: '1st' }, { decision: 'deny' }],
        trace: { mockStats: { hits: 1, misses: 1, perMock: { 'Bash:1': 1 } } },
        classification: 'secret',
        durationMs: expect.any(Number),
      });
    }
    await session.close();
  });

  test.for([false, true])(
    'a script matches and counts its OMK_MOCKS_FILE, mockTools %s',
    async (mockTools) => {
      const executor = await executorOf(
        `read -r request; case $request in *'"input":"counts"'*) counts='{"hits_total":2,"perMock":{"Read:1":2}}';; *'"input":"damages"'*) counts='{"hits_total":2}';; esac
      test -z "$counts" || echo "$counts" > "\${OMK_MOCKS_FILE%/*}/hits.json"
      printf '{"schemaVersion":"${CUSTOM}","resultStatus":"completed","trace":{"value":{"mockStats":"own"},"classification":"public"},"output":{"classification":"public","value":%s}}' "$(cat "$OMK_MOCKS_FILE")"`,
        { mockTools },
      );
      const match = { command_glob: 'ls*' };
      const rules = [
        { tool: 'Bash', match, replies: [{ exit: 1 }] },
        { tool: 'Read', replies: ['a', 'b'] },
      ];
      const call = callOf({ controls: { mockInterception: { strict: false, rules } } });
      const session = await executor.openSession(call);
      onTestFinished(session.close);
      const { output, trace } = await session.execute({ ...call, input: 'counts' });
      expect(output).toEqual({
        mocks: [
          { tool: 'Bash', match, return: { exit: 1 } },
          { tool: 'Read', return_seq: ['a', 'b'] },
        ],
        strict: false,
      });
      expect(trace.mockStats).toMatchObject({ hits: 2, misses: 0, perMock: { 'Read:1': 2 } });
      expect((await session.execute(call)).trace.mockStats).toBe('own');
      const { failure } = await session.execute({ ...call, input: 'damages' });
      expect(failure.code).toBe('OMK_CUSTOM_EXECUTOR_MOCK_CONFIG_INVALID');
    },
  );

  test('checks requirements against what the program will see', async () => {
    vi.stubEnv('UNDECLARED', '1');
    const executor = await executorOf('true', {
      environment: { MODE: 'a' },
      preflightCommands: ['test -x run'],
    });
    const unmet = await executor.preflight({
      files: ['run'],
      env: ['MODE', 'UNDECLARED'],
      preflight: ['test -x run', 'true'],
    });
    expect(unmet).toEqual([expect.stringContaining('UNDECLARED'), expect.stringContaining('allow-list')]);
  });
});

test.each(['subprocess-command', 'custom-executor'])(
  '%s fails a call with a runtimeContext',
  async (protocol) => {
    const reply = await once(await executorOf('true', { protocol }), { runtimeContext: { values: 1 } });
    expect(reply.failure.code).toBe('runtime-context-unsupported');
  },
);

test('a repeated key is read as OMK reads it, and a refusal is always well-formed text', () => {
  const read = createReader(responseOf('p', {}), 'invalid');
  const opening = '{"schemaVersion":"p","resultStatus":"completed"';
  expect(read(`${opening},"output":1,"output":2}`).response.output).toBe(2);
  expect(read(`${opening},"\\ud800":1}`).failure.message.isWellFormed()).toBe(true);
});

describe('identity', () => {
  const identity = async (text, options) =>
    identityDigest(await executorOf(text, { credentials: ['TOKEN'], ...options }));

  test('covers what changes behaviour, and not the directory or a credential', async () => {
    vi.stubEnv('TOKEN', 'one');
    const base = await identity('true');
    vi.stubEnv('TOKEN', 'two');
    expect(await identity('true')).toBe(base);
    const viaShell = { executablePath: 'sh', arguments: ['run'] };
    const changed = await Promise.all([
      identity('false'),
      identity('true', viaShell),
      identity('false', viaShell),
      identity('true', { arguments: ['-x'] }),
      identity('true', { environment: { MODE: 'a' } }),
      identity('true', { timeoutMs: 1 }),
      identity('true', { maxOutputBytes: 1 }),
      identity('true', { protocol: 'subprocess-command' }),
    ]);
    expect(new Set([base, ...changed]).size).toBe(changed.length + 1);
  });

  test.each([
    ['run', 'write "./run"'],
    ['./absent', 'was not found'],
    ['node run', 'put the rest in "arguments"'],
  ])('explains the executable %j', async (executablePath, fix) => {
    await expect(executorOf('true', { executablePath })).rejects.toThrow(fix);
  });
});

describe('script judge', () => {
  const judgeOf = async (text, options) =>
    createScriptJudge({ executablePath: './run', ...options }, { baseDirectory: await program(text) });
  const question = { model: 'm', system: 's', prompt: 'p' };

  test('is sent the model, the system text and the prompt', async () => {
    const { output } = await (await judgeOf('cat')).invoke({ ...question, config: {}, metricIds: ['a'] });
    expect(JSON.parse(output)).toEqual(question);
    expect((await (await judgeOf('exit 1')).invoke(question)).failure.code).toBe('script-nonzero-exit');
  });

  test('is opaque without a deployment revision', async () => {
    expect((await judgeOf('cat')).fingerprintBasis).toBe('opaque');
    expect(await judgeOf('cat', { deploymentRevision: 'r7' })).toMatchObject({
      fingerprintBasis: 'self-reported',
      fingerprintFacets: { deploymentRevision: 'r7' },
    });
  });

  const failure = (code) => ({ code, message: expect.any(String) });
  test.each([
    ['{"scores": []}\n', { output: '{"scores": []}' }],
    ['{"output": "text", "inputTokens": 3, "numTurns": 1}', { output: 'text', usage: { inputTokens: 3 } }],
    [
      '{"ok": false, "output": "half", "outputTokens": 1}',
      { output: 'half', usage: { outputTokens: 1 }, failure: failure('script-failed') },
    ],
    ['{"output": "half", "error": "down"}', { output: 'half', failure: failure('script-failed') }],
    ['{"ok": true, "output": "4", "error": null, "costUSD": null}', { output: '4' }],
    ['{"ok": true, "output": {}}', { failure: failure('script-response-invalid') }],
    [' \n', { failure: failure('script-no-output') }],
  ])('reads %j', (stdout, reply) => expect(readJudgeReply(stdout)).toEqual(reply));
});

test('any stdout is a sound response or a failure', () => {
  const read = createReader(responseOf(SUBPROCESS, {}), 'invalid');
  const key = fc.constantFrom(
    'output',
    'trace',
    'usage',
    'error',
    'ok',
    'resultStatus',
    'costUSD',
    '__proto__',
  );
  const sound = { schemaVersion: SUBPROCESS, resultStatus: 'completed' };
  const mutated = fc
    .dictionary(key, fc.jsonValue(), { maxKeys: 2 })
    .map((fields) => JSON.stringify({ ...sound, ...fields }));
  const deep = fc.constant(
    JSON.stringify({ ...sound, output: 0 }).replace(':0', `:${'['.repeat(1e5)}${']'.repeat(1e5)}`),
  );
  const stdouts = fc.oneof(
    { arbitrary: mutated, weight: 30 },
    { arbitrary: fc.string({ unit: 'binary' }), weight: 10 },
    { arbitrary: deep, weight: 1 },
  );
  fc.assert(
    fc.property(stdouts, (stdout) => {
      const { response, failure } = read(stdout);
      if (failure) expect(failure.code).toBe('invalid');
      else expect(canonicalJson(response)).toBe(canonicalJson(JSON.parse(stdout)));
      const reply = readJudgeReply(stdout);
      expect(reply.failure?.code ?? reply.output.trim()).toBeTruthy();
    }),
    { seed: 1, numRuns: 400 },
  );
});
