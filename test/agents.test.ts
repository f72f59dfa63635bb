// The real Codex CLI, Codex SDK and dsh, against local stand-in models.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { startServices } from '../orchestrator/apps/cli/service/start.js';
import { digestBytes } from '../schemas/json.js';
import { findReadyMade } from '../services/catalog.js';
import { putResource } from '../services/sdk/resources.js';
import {
  COMMAND,
  chatEvents,
  codexModel,
  delegate,
  dshModel,
  dshOptions,
  modules,
  streaming,
  withLoopbackOnly,
} from './support/agents.js';
import { writeFile, writeFiles } from './support/files.js';
import { shell } from './support/manual.js';
import { localApi } from './support/runs.js';
import { callWith, prompt, standIn } from './support/stand-in.js';
import { tarOf } from './support/tar.js';

withLoopbackOnly(import.meta.filename, ['codex', 'dsh'], agentTests);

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

    it(`${name} runs a script of a directory artifact, at the path that it is told`, async () => {
      const model = await startModel((told) => `${told.match(/are in (\S+)\. /)[1]}/bin/run`);
      const files = [{ path: 'bin/run', content: '#!/bin/sh\necho from the skill', executable: true }];
      const call = callWith({
        config: { model: 'stand-in' },
        artifact: { ...prompt('Run bin/run.'), files },
      });
      const { trace } = await (await create(name, model, options)).execute(call);
      expect(trace.toolCalls[0].output.trim()).toBe('from the skill');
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

  it('dsh answers only after its sub-agent has reported', async () => {
    const model = await streaming(async (body) => chatEvents(await delegate(body)));
    const reply = await (await create('dsh', model, dshOptions)).execute(
      callWith({ config: { model: 'stand-in' } }),
    );
    expect(reply).toMatchObject({ output: 'The sub-agent has reported.', trace: { numSubAgents: 1 } });
  });

  it('codex is what eval runs and judges with by default, on the model of its config.toml', async () => {
    const verdict = '{"scores":[{"metricId":"rubric.clear","score":4,"reason":"Fine."}]}';
    const model = await codexModel('true', (tools) =>
      tools.some(({ name }) => name === 'exec_command') ? 'yes' : verdict,
    );
    const provider = `model_providers.local={name="local",base_url="${model.url}/v1"}`;
    const cwd = writeFiles({
      // Points the default provider at the stand-in.
      'bin/codex': `#!/bin/sh\ntest "$1" != exec || set -- "$@" -c 'model_provider="local"' -c '${provider}'\nexec ${cli().executablePath} "$@"`,
      'home/config.toml': 'model = "mine"',
      'rows.jsonl': JSON.stringify({
        input: 'Well?',
        evaluationContext: { rubric: { clear: { criterion: 'Clear.', weight: 1 } } },
      }),
      'a.md': 'Old.',
      'b/SKILL.md': 'New.',
    });
    chmodSync(join(cwd, 'bin/codex'), 0o755);
    const { stdout, stderr } = await shell(
      cwd,
      'evalmesh eval --samples rows.jsonl --control a.md --treatment b --json',
      {
        PATH: `${cwd}/bin:${modules}/.bin:${process.env.PATH}`,
        CODEX_HOME: join(cwd, 'home'),
        CODEX_API_KEY: 'sk-stand-in',
      },
    );
    expect(JSON.parse(stdout).analyses?.['composite:treatment'].estimate, stderr).toBe(4);
    expect(new Set(model.requests.map(({ body }) => body.model))).toEqual(new Set(['mine']));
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
