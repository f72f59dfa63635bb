// The real Codex CLI, Codex SDK and dsh, against local stand-in models. They are only ever started in a
// network namespace that has nothing but loopback, so this file runs itself again inside one.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startServices } from '../orchestrator/apps/cli/service/start.js';
import { digestBytes } from '../schemas/json.js';
import { findReadyMade } from '../services/catalog.js';
import { putResource } from '../services/sdk/resources.js';
import { writeFile, writeFiles } from './support/files.js';
import { localApi } from './support/runs.js';
import { callWith, prompt, standIn } from './support/stand-in.js';
import { tarOf } from './support/tar.js';

const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'evalmesh/agents');
const modules = join(cache, 'node_modules');
const asUser = process.getuid?.() === 0 ? [] : ['--map-root-user'];
const unshare = ['--net', ...asUser, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

if (process.env.EVALMESH_TEST_LOOPBACK_ONLY) {
  expect(readFileSync('/proc/net/dev', 'utf8').match(/\w+(?=:)/g)).toEqual(['lo']);
  describe('inside the namespace', agentTests);
} else {
  it.for(['codex', 'dsh'])('runs the real %s', { timeout: 600_000 }, async (agent, { skip }) => {
    const lacking = [
      !existsSync(join(cache, 'installed')) && 'its package (run .ci/agents)',
      agent === 'dsh' && !existsSync(join(cache, 'node')) && 'Node 24 (run .ci/agents with micromamba)',
      spawnSync('unshare', [...unshare, 'true']).status !== 0 && 'a network namespace (unshare and ip)',
    ].filter(Boolean);
    if (lacking.length > 0) {
      process.stderr.write(
        `\nSKIPPED: the real ${agent} was NOT tested, for lack of ${lacking.join(' and ')}\n`,
      );
      skip();
    }
    const inner = ['vitest', 'run', import.meta.filename, '-t', `inside the namespace ${agent}`];
    const env = { EVALMESH_TEST_LOOPBACK_ONLY: '1', NO_COLOR: '1' };
    const { stdout } = await execa('unshare', [...unshare, ...inner], { env, preferLocal: true });
    expect(stdout).toMatch(/Tests +\d+ passed/);
  });
}

const COMMAND = 'cat notes.txt; env';

/** Asks for one shell command if it is offered a shell, and then answers. */
function streaming(eventsFor) {
  return standIn(({ body }) => ({
    headers: { 'content-type': 'text/event-stream' },
    body: eventsFor(body)
      .map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`)
      .join(''),
  }));
}

function codexModel(command = COMMAND, answer = 'yes') {
  return streaming(({ input, tools = [] }) => {
    const calls =
      tools.some(({ name }) => name === 'exec_command') && input.at(-1).type !== 'function_call_output';
    const item = calls
      ? {
          type: 'function_call',
          call_id: 'c',
          name: 'exec_command',
          arguments: JSON.stringify({ cmd: command, login: false }),
        }
      : { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: answer }] };
    const usage = { input_tokens: 5, output_tokens: 2, total_tokens: 7 };
    return [
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response: { id: 'r', usage } },
    ];
  });
}

function dshModel(command = COMMAND) {
  return streaming(({ messages }) => {
    const call = { name: 'bash', arguments: JSON.stringify({ command, description: 'Read' }) };
    const choice = messages.some(({ role }) => role === 'tool')
      ? { delta: { content: 'yes' }, finish_reason: 'stop' }
      : { delta: { tool_calls: [{ index: 0, id: 'c', function: call }] }, finish_reason: 'tool_calls' };
    return [
      { choices: [choice], usage: { prompt_tokens: 5, completion_tokens: 2, prompt_cache_hit_tokens: 1 } },
      '[DONE]',
    ];
  });
}

function dshOptions() {
  const PATH = `${join(cache, 'node/bin')}:${process.env.PATH}`;
  return { executablePath: join(modules, '.bin/dsh'), environment: { PATH } };
}

function agentTests() {
  vi.stubEnv('MODEL_KEY', 'sk-stand-in');
  const cli = () => ({ executablePath: join(modules, '.bin/codex') });
  const sdk = () => ({ packagePath: join(modules, '@openai/codex-sdk') });
  const optionsFor = (model, options) => ({ baseUrl: model.url, apiKeyEnv: 'MODEL_KEY', ...options() });
  const create = (name, ...given) => findReadyMade(name).create(optionsFor(...given), { baseDirectory: '.' });

  for (const [name, startModel, options] of [
    ['codex', codexModel, cli],
    ['codex-sdk', codexModel, sdk],
    ['dsh', dshModel, dshOptions],
  ]) {
    it(`${name} completes a run from a services file`, async () => {
      const services = [{ service: name, ...optionsFor(await startModel(), options) }];
      const started = await startServices(writeFile('services.json', { services }));
      onTestFinished(started.close);
      const executor = { registryId: `executor:${name}`, version: '1', config: { model: 'stand-in' } };
      const { report } = await (await localApi(started.urls)).run({
        schemaVersion: 'evalmesh.contract/v1',
        contractId: name,
        version: '1',
        dataset: {
          datasetId: 'd',
          version: '1',
          samples: [{ sampleId: 's', input: 'Well?', expected: 'yes' }],
        },
        variants: [{ variantId: 'v', executor, artifact: prompt('Be brief.') }],
        evaluators: [{ evaluatorKind: 'exact-match' }],
      });
      expect(report.variants[0].coverage).toMatchObject({ planned: 1, succeeded: 1 });
      expect(report.analyses['correct:v'].estimate).toBe(1);
    });

    it(`${name} works in the trial's workspace, reports trace and usage, and hides the key from its tools`, async () => {
      const model = await startModel();
      const archive = tarOf({ path: 'notes.txt', content: 'from the workspace\n' });
      const digest = digestBytes(archive);
      await putResource(digest, archive);
      const call = {
        config: { model: 'stand-in' },
        artifact: prompt('Be "brief" {{x}}'),
        controls: { workspace: { digest } },
      };
      const reply = await (await create(name, model, options)).execute(callWith(call));
      expect(reply.failure).toBeUndefined();
      expect(reply).toMatchObject({
        output: 'yes',
        usage: { inputTokens: 10, outputTokens: 4 },
        trace: {
          numTurns: 2,
          toolCalls: [
            { tool: 'Bash', success: true, output: expect.stringMatching(/^from the workspace\n.*HOME=/s) },
          ],
        },
      });
      expect(JSON.stringify(reply)).not.toContain('sk-stand-in');
      expect(model.requests[0]).toMatchObject({
        headers: { authorization: 'Bearer sk-stand-in' },
        body: { model: 'stand-in' },
      });
      expect(JSON.stringify(model.requests[0].body)).toContain(
        JSON.stringify('Be "brief" {{x}}').slice(0, -1),
      );
    });

    it(`${name} works with the programs on its PATH, and reads no gold unless it is let`, async () => {
      const project = writeFiles({ 'gold.txt': 'GOLD-1', 'shared/a.txt': 'SHARED' });
      const elsewhere = writeFiles({ 'gold.txt': 'GOLD-2' });
      const command = [
        `cat ${project}/gold.txt ${elsewhere}/gold.txt ${project}/shared/a.txt`,
        'echo made > a && cp a "$TMPDIR/b" && cat "$TMPDIR/b"',
        'node -p 6*7+1000',
      ].join('; ');
      const seenWith = async (more) => {
        const given = { ...optionsFor(await startModel(command), options), ...more };
        const executor = await findReadyMade(name).create(given, { baseDirectory: project });
        const reply = await executor.execute(callWith({ config: { model: 'stand-in' } }));
        expect(reply.failure).toBeUndefined();
        return reply.trace.toolCalls[0].output;
      };
      const seen = await seenWith({ readable: ['shared'] });
      expect(seen).toMatch(/SHARED.*made.*1042/s);
      expect(seen).not.toContain('GOLD');
      const unconfined = name === 'dsh' ? { unconfined: true } : { sandbox: 'danger-full-access' };
      expect(await seenWith(unconfined)).toContain('GOLD-1GOLD-2');
    });

    it(`${name} masks a credential that a command prints`, async () => {
      const model = await startModel('echo "in $HOUSE_LOGIN"');
      vi.stubEnv('HOUSE_LOGIN', 'postgres://me:planted-91bc@db');
      const executor = await create(name, model, () => ({ ...options(), credentials: ['HOUSE_LOGIN'] }));
      const { output, trace } = await executor.execute(callWith({ config: { model: 'stand-in' } }));
      expect([output, trace.toolCalls[0].output.trim()]).toEqual(['yes', 'in ***']);
    });

    it(`${name} traces a failed command as failed`, async () => {
      const executor = await create(name, await startModel('echo no; exit 3'), options);
      const { trace } = await executor.execute(callWith({ config: { model: 'stand-in' } }));
      expect(trace.toolCalls).toMatchObject([{ tool: 'Bash', success: false }]);
    });

    it(`${name} reports an exhausted quota`, async () => {
      const body = {
        error: {
          type: 'insufficient_quota',
          code: 'insufficient_quota',
          message: 'You exceeded your current quota',
        },
      };
      const executor = await create(name, await standIn(() => ({ status: 429, body })), options);
      const { failure } = await executor.execute(callWith({ config: { model: 'stand-in' } }));
      expect(failure.code).toBe('quota-exhausted');
    });
  }

  it.each([
    ['codex', cli],
    ['codex-sdk', sdk],
  ])('%s passes on the effort and the output schema', async (name, options) => {
    const model = await codexModel(COMMAND, '{"a":1}');
    const schema = { type: 'object' };
    const config = { model: 'stand-in', effort: 'high', outputFormat: { kind: 'json-schema', schema } };
    const { output } = await (await create(name, model, options)).execute(callWith({ config }));
    expect(output).toEqual({ a: 1 });
    expect(model.requests[0].body).toMatchObject({
      reasoning: { effort: 'high' },
      text: { format: { schema } },
    });
  });

  it('codex-judge answers with no shell and no web search', async () => {
    const model = await codexModel(COMMAND, '{"scores":[]}');
    const judge = await create('codex-judge', model, cli);
    const reply = await judge.invoke(callWith({ model: 'stand-in', system: 'Grade.', prompt: 'This.' }));
    expect(reply).toEqual({ output: '{"scores":[]}', usage: { inputTokens: 5, outputTokens: 2 } });
    expect(model.requests[0].body.tools.map(({ name, type }) => name ?? type).join()).not.toMatch(
      /exec|shell|web|image|agent/,
    );
  });
}
