// Templates, matrices and the short forms of a contract, through the CLI, the API and the library.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { evaluate, loadSamples, prepareEvaluation } from '../orchestrator/apps/library/core.entry.js';
import { expandContract } from '../orchestrator/core/plan/expand.js';
import { createHttpExecutor } from '../services/http/executor.js';
import { createOpenAiExecutor } from '../services/openai/executor.js';
import { writeFile } from './support/files.js';
import { blocksOf, follow, project, shell } from './support/manual.js';
import { testReplica } from './support/replica.js';
import { localApi, served, solver } from './support/runs.js';
import { prompt, standIn } from './support/stand-in.js';

const chat = (content) => ({ body: { choices: [{ message: { content }, finish_reason: 'stop' }] } });
const input = { question: 'Why?', policy: 'Be kind.' };
const sample = { sampleId: 's', input, expected: 'yes' };

const declare = (executor, { config, runtimeContext, ...variant }, samples = [sample]) => ({
  dataset: { datasetId: 'd', samples },
  variants: [{ variantId: 'v', ...variant, execution: { executor, config, runtimeContext } }],
  evaluators: [{ evaluatorKind: 'exact-match' }],
});
const recorder = (overrides) => solver({ execute: () => ({ output: 'yes' }), ...overrides });

async function turnsFor(variant, own = {}) {
  const { url, requests } = await standIn(() => chat('yes'));
  const executor = createOpenAiExecutor({ baseUrl: url, api: 'chat' });
  await evaluate(declare(executor, { model: 'm', ...variant }, [{ ...sample, ...own }]));
  return requests[0].body.messages.map(({ role, content }) => `${role}: ${content}`);
}

it("runs the manual's two prompts on three models, and then pays only for a fourth model", async () => {
  const page = 'docs/prompts.md';
  const [contract, services] = blocksOf(page, 'yaml');
  expect(contract.trim().split('\n').length).toBeLessThanOrEqual(20);
  const { url, requests } = await standIn(({ url, body }) => {
    if (url.endsWith('/responses')) {
      const content = [{ type: 'output_text', text: `Said ${body.model}` }];
      return { body: { status: 'completed', output: [{ type: 'message', role: 'assistant', content }] } };
    }
    const score = body.messages[1].content.includes('nano') ? 2 : 5;
    return chat(JSON.stringify({ scores: [{ metricId: 'helpful', reason: 'It is so.', score }] }));
  });
  const cwd = project({
    'contract.yaml': contract,
    'services.yaml': services,
    'tickets.csv': blocksOf(page, 'csv')[0],
    'careful.md': blocksOf(page, 'md')[0],
  });
  const env = { OPENAI_BASE_URL: url, OPENAI_API_KEY: 'stand-in' };
  const [first, again] = blocksOf(page, 'sh');
  const asked = () => requests.filter(({ url }) => url.endsWith('/responses')).map(({ body }) => body);

  const shown = await follow(cwd, first, env);
  expect(shown).toMatch(/terse@gpt-4.1-nano +2\.0/);
  expect(shown).toMatch(/careful@gpt-4.1 +5\.0/);
  expect(requests).toHaveLength(24);
  expect(asked().map(({ input }) => input)).toContainEqual([
    {
      role: 'user',
      content:
        'Policy: Orders arrive within five working days.\nAnswer in one sentence: When will my order come?',
    },
  ]);

  requests.length = 0;
  writeFileSync(join(cwd, 'contract.yaml'), contract.replace('models: [', 'models: [org/new:7b, '));
  await follow(cwd, again, env);
  expect(asked().map(({ model }) => model)).toEqual(Array(4).fill('org/new:7b'));
  expect(requests).toHaveLength(8);

  const file = join(cwd, 'careful.md');
  writeFileSync(file, readFileSync(file, 'utf8').replace('input.policy', 'input.rules'));
  const { exitCode, stderr } = await shell(cwd, first, env);
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(/contract.yaml:10: matrix.prompts.careful: holds {{input.rules}}.*{{input.policy}}/);
  expect(requests).toHaveLength(8);
}, 60_000);

describe('a template', () => {
  it.each([
    [{ prompt: '{{ input.policy }} {{input.question}}' }, ['user: Be kind. Why?']],
    [{ artifact: prompt('Q: {{input.question}}') }, ['user: Q: Why?']],
    [{ prompt: '{{input.question}} as {{"a": 1}} or f"{x}"' }, ['user: Why? as {{"a": 1}} or f"{x}"']],
    [
      { prompt: 'You are {{config.model}}.' },
      ['system: You are m.', 'user: {"policy":"Be kind.","question":"Why?"}'],
    ],
    [{ prompt: '{{input}}', template: false }, ['system: {{input}}', expect.any(String)]],
    [
      { artifact: { ...prompt('{{input}}'), metadata: { literal: true } } },
      ['system: {{input}}', expect.any(String)],
    ],
  ])('%j is sent as %j', async (variant, turns) => {
    expect(await turnsFor(variant)).toEqual(turns);
  });

  it('sends each context once', async () => {
    const variant = {
      prompt: '{{executionContext.tenant}}: {{input.question}}',
      runtimeContext: { values: 'dry' },
    };
    expect(await turnsFor(variant, { executionContext: { tenant: 'acme' } })).toEqual([
      'user: Context:\ndry\n\n---\n\nacme: Why?',
    ]);
  });

  it('goes to an endpoint as its input', async () => {
    const { url, requests } = await standIn(() => ({ body: '"yes"' }));
    const executor = createHttpExecutor({ endpoint: url, body: { text: '{{input}}' } });
    await evaluate(declare(executor, { prompt: 'Q: {{input.question}}' }));
    expect(requests.map(({ body }) => body)).toEqual([{ text: 'Q: Why?' }]);
    const byField = createHttpExecutor({ endpoint: url, body: { text: '{{input.question}}' } });
    await expect(evaluate(declare(byField, { prompt: 'Q: {{input.question}}' }))).rejects.toThrow(
      /variants\[0\].prompt: .*input/,
    );
  });

  it('leaves an artifact to an executor that may fill it in itself', async () => {
    const { executor, calls } = recorder();
    await evaluate(declare(executor, { artifact: prompt('{{input.question}} {{mine}}') }));
    expect(calls).toMatchObject([{ input, artifact: prompt('{{input.question}} {{mine}}') }]);
  });

  it('never expands a value', async () => {
    const piece = fc.oneof(
      fc.constantFrom('{{input.b}}', '{{expected}}', '{{', '}}', '$&', '$1'),
      fc.string(),
    );
    const text = fc.array(piece).map((pieces) => pieces.join(''));
    const rows = fc.sample(fc.record({ a: text, b: text }), { seed: 1, numRuns: 200 });
    const { executor, calls } = recorder();
    const samples = rows.map((input, at) => ({ sampleId: `${at}`, input, expected: 'yes' }));
    await evaluate(declare(executor, { prompt: '{{input.a}}{{input.b}}!' }, samples));
    const sent = calls.toSorted((x, y) => x.sampleId - y.sampleId).map(({ input }) => input);
    expect(sent).toEqual(rows.map(({ a, b }) => `${a}${b}!`));
  });

  it.each([
    ['{{question}}', 'It has {{input}}, {{input.policy}}, {{input.question}}; write {{input.question}}'],
    ['{{input.policy}}', 'fits no column of sample "late"'],
    ['{{input.constructor}}', 'add the column to dataset.columns.input'],
    ['{{input}} {question}', 'holds {question}, which would not be filled in; write {{input.question}}'],
    ['{{expected}}', 'cannot reach the gold answer'],
    ['{{evaluationContext.reference}}', 'cannot reach the gold answer'],
    ['{{env.HOME}}', "only a service's own options can read a variable"],
    ['{{input.question}}'.repeat(40), 'is over 32 MiB'],
  ])('refuses fault %# before any call', async (text, message) => {
    const { executor, calls } = recorder();
    const late = { sampleId: 'late', input: { question: 'x'.repeat(2 ** 20) }, expected: 'yes' };
    const refusal = await evaluate(declare(executor, { prompt: text }, [sample, late])).catch(String);
    expect(refusal).toContain('variants[0].prompt: ');
    expect(refusal).toContain(message);
    expect(calls).toEqual([]);
  });

  it('repeats a call exactly when its filled-in prompt changes', async () => {
    const { executor } = recorder();
    const from = [await evaluate(declare(executor, { prompt: '{{input.question}}' }))];
    async function callsFor(text, change) {
      const { executor, calls } = recorder();
      await evaluate(declare(executor, { prompt: text }, [{ ...sample, input: { ...input, ...change } }]), {
        from,
      });
      return calls.length;
    }
    expect(await callsFor('{{ input.question }}', { policy: 'Another.' })).toBe(0);
    expect(await callsFor('{{input.question}}', { question: 'How?' })).toBe(1);
    expect(await callsFor('{{input.question}}!', {})).toBe(1);
  });
});

describe('a matrix', () => {
  const expand = (matrix, rest = {}) =>
    expandContract({ contractId: 'c', dataset: 'd.csv', matrix: { executor: 'e', ...matrix }, ...rest })
      .contract;

  it.each([
    [{ prompts: { b: 'B', a: 'A' }, models: ['y', 'x'] }, ['b@y', 'b@x', 'a@y', 'a@x']],
    [{ prompts: { a: 'A' } }, ['a']],
    [{ models: ['x'] }, ['x']],
  ])('%j names its variants %j, after those that are listed', (matrix, ids) => {
    const { variants } = expand(matrix, { variants: [{ variantId: 'live', executor: 'e' }] });
    expect(variants.map(({ variantId }) => variantId)).toEqual(['live', ...ids]);
  });

  const names = (count) => Array.from({ length: count }, (_, at) => `n${at}`);
  it.each([
    [{}, 'matrix: makes no variant'],
    [{ prompts: {}, models: ['x'] }, 'matrix: makes no variant'],
    [{ prompts: { 2: 'B', 1: 'A' } }, 'matrix.prompts.1: must have a name that starts with a letter'],
    [
      { prompts: Object.fromEntries(names(5000).map((name) => [name, ''])), models: names(5000) },
      'makes 25000000 variants',
    ],
    [{ prompts: { a: 'x'.repeat(2 ** 20) }, models: names(100) }, 'makes over 64 MiB'],
    [
      { executor: { registryId: 'e', config: { model: 'x' } }, models: ['y'] },
      'matrix.executor.config: must be an object without "model"',
    ],
  ])('refuses fault %#', (matrix, message) => {
    expect(() => expand(matrix)).toThrow(message);
  });

  it('runs from the library', async () => {
    const { executor, calls } = recorder();
    const matrix = { executor, config: { seed: 1 }, prompts: { a: '{{input.policy}}' }, models: ['x', 'y'] };
    await evaluate({ ...declare(executor, {}), variants: undefined, matrix });
    expect(calls.toSorted((a, b) => a.variantId.localeCompare(b.variantId))).toMatchObject(
      ['x', 'y'].map((model) => ({ variantId: `a@${model}`, input: 'Be kind.', config: { seed: 1, model } })),
    );
  });
});

describe('over the API', () => {
  it('a short form has the digest of its full form, and a refusal names what was written', async () => {
    const judge = { registryId: 'judge:house', version: '1', invoke: () => ({ output: '' }) };
    const { runs } = await localApi([(await served(recorder().executor)).url, (await served(judge)).url]);
    const plan = (contract) => runs.planRun({ contractJson: JSON.stringify(contract) });
    const shortWith = (text) => ({
      contractId: 'c',
      dataset: { samples: [sample] },
      matrix: { executor: 'solver', prompts: { a: text }, models: ['m'] },
      evaluators: [
        {
          evaluatorKind: 'rubric-judge',
          rubrics: [{ metricId: 'good', rubric: 'Good?' }],
          judges: [{ judge: 'house@1', model: 'j' }],
        },
      ],
    });
    const full = {
      schemaVersion: 'evalmesh.contract/v1',
      contractId: 'c',
      version: 'unversioned',
      dataset: { datasetId: 'c', version: 'unversioned', samples: [sample] },
      variants: [
        {
          variantId: 'a@m',
          executor: { registryId: 'executor:solver', version: '1', config: { model: 'm' } },
          artifact: { ...prompt('Be brief.'), name: 'a@m' },
        },
      ],
      evaluators: [
        {
          evaluatorKind: 'rubric-judge',
          evaluatorId: 'rubric-judge',
          rubrics: [{ metricId: 'good', criterionId: 'good', prompt: '', rubric: 'Good?' }],
          judges: [{ memberId: 'j', model: 'j', judge: { registryId: 'judge:house', version: '1' } }],
        },
      ],
    };
    expect(expandContract(full).contract).toEqual(full);
    expect((await plan(shortWith('Be brief.'))).planDigest).toBe((await plan(full)).planDigest);
    await expect(plan(shortWith('{{input.x}}'))).rejects.toThrow('matrix.prompts.a: holds {{input.x}}');
    await expect(plan(shortWith({ file: 'a.md' }))).rejects.toThrow('matrix.prompts.a: names a file');
  });
});

it('a server takes edits to a contract and a dataset that have no version', async () => {
  const server = await testReplica({ services: [(await served(recorder().executor)).url] });
  for (const question of ['Why?', 'How?']) {
    const { report } = await server.run({
      contractId: 'c',
      dataset: { samples: [{ ...sample, input: question }] },
      variants: [{ variantId: 'v', executor: 'solver', prompt: `${question} {{input}}` }],
      evaluators: [{ evaluatorKind: 'exact-match' }],
    });
    expect(report.analyses['correct:v'].estimate).toBe(1);
  }
});

describe('a cluster column', () => {
  const load = (rows) =>
    loadSamples(writeFile('d.csv', `input,expected,doc,topic\n${rows}`), {
      columns: { cluster: 'doc', cohorts: ['topic'] },
    });

  it('sets the unit, and never reaches the executor', async () => {
    const { executor, calls } = recorder();
    const dataset = {
      datasetId: 'd',
      ...(await load('a,yes,unseen-1,t\nb,yes,unseen-1,t\nc,yes,unseen-2,t\n')),
    };
    const prepared = await prepareEvaluation({ ...declare(executor, {}), dataset });
    expect(prepared.work).toMatchObject({ units: 2, trials: 3 });
    await prepared.run();
    expect(calls).toHaveLength(3);
    expect(JSON.stringify(calls)).not.toContain('unseen');
  });

  it('is refused where a row has none', async () => {
    await expect(load('a,yes,,t\n')).rejects.toThrow('d.csv:2: doc: must hold an id');
    const samples = [sample, { ...sample, sampleId: 't', analysis: { cluster: 'c' } }];
    const { executor } = recorder();
    await expect(evaluate(declare(executor, {}, samples))).rejects.toThrow(
      'names a cluster, which would be ignored',
    );
    await expect(evaluate(declare(executor, {}, samples.toReversed()))).rejects.toThrow(
      'has nothing at /analysis/cluster',
    );
  });
});
