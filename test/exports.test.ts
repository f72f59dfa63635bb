import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { SaxesParser } from 'saxes';
import { expect, test } from 'vitest';
import { evalmesh } from './support/cli.js';
import { writeFiles } from './support/files.js';
import { COSTED, exported, goldReads, resultsApi, scriptedContract } from './support/results.js';
import { contractOf, served, solver } from './support/runs.js';

const COSTS = {
  '=1+1': { old: -2, new: 3, why: 'secret input' },
  fine: { old: 2, new: 1 },
  broken: { old: 1, new: { fail: 'timeout' } },
};
const HOSTILE = [
  '<b>&amp;"]]>',
  'a|b\n# c',
  '[x](http://example.com) www.example.com @team ![i](y)',
  '\u0000\u001b[31m\uffff',
  '```\n*a* _b_ `c` ~~d~~ \\',
  ...fc.sample(fc.string({ unit: 'binary', minLength: 1 }), { seed: 1, numRuns: 40 }),
];
const RIGHT = 'secret gold';

function elementsOf(xml) {
  const elements = [];
  const parser = new SaxesParser();
  parser.on('opentag', ({ name, attributes }) => elements.push({ tag: name, ...attributes }));
  parser.write(xml).close();
  return elements;
}

test('no format holds gold unless it is asked for, and then the read is journalled', async () => {
  const { run, results, orchestrator } = await resultsApi();
  const { runId } = await run(scriptedContract(COSTS, COSTED));
  const formats = ['junit', 'markdown', 'jsonl', 'csv'];
  for (const format of formats) expect(await exported(results, { runId, format })).not.toContain('secret');
  await expect(exported(results, { runId, format: 'xml', gold: true })).rejects.toThrow(/no format "xml"/);
  expect(await goldReads(orchestrator.store)).toEqual([]);
  for (const format of formats)
    expect(await exported(results, { runId, format, gold: true })).toContain('secret input');
  expect(await goldReads(orchestrator.store)).toEqual(formats.map(() => ({ purpose: 'export', runId })));
});

test('rows keep failures apart from scores, and no cell is a formula', async () => {
  const { run, results } = await resultsApi();
  const { runId } = await run(scriptedContract(COSTS, COSTED));
  const rows = parse(await exported(results, { runId, format: 'csv', gold: true }), { columns: true });
  expect(rows).toHaveLength(6);
  expect(rows[0]).toMatchObject({
    sampleId: "'=1+1",
    variantId: 'old',
    'cost.value': '-2',
    'note.value': 'secret note on -2',
    output: "'-2",
  });
  expect(rows[5]).toMatchObject({
    callStatus: 'failed',
    errorCode: 'timeout',
    'cost.value': '',
    'cost.status': 'failed',
  });

  const lines = (await exported(results, { runId, format: 'jsonl', gold: true }))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.map(({ scores, output }) => [scores.cost.value, output])).toEqual(
    [-2, 3, 2, 1, 1, undefined].map((value) => [value, value]),
  );
  expect(lines[0]).toMatchObject({ sampleId: '=1+1', input: COSTS['=1+1'], counted: true });
});

test('rows carry the run, cohorts, usage and config after the columns that they had', async () => {
  const usage = { inputTokens: 7, outputTokens: 2, providerCost: { amount: 0.25, currency: 'USD' } };
  const { executor } = solver({
    execute: ({ input }) => ({ output: 'yes', usage: input === 0 ? usage : undefined }),
  });
  const { run, results, orchestrator } = await resultsApi(executor);
  const contract = contractOf(2);
  const analysisCohorts = [{ cohortId: 'easy' }, { cohortId: 'answer-yes', classification: 'gold' }].map(
    (cohort) => ({ ...cohort, cohortSetId: 'set', cohortSetKind: 'cohort' }),
  );
  Object.assign(contract.dataset, { analysisCohorts });
  Object.assign(contract.dataset.samples[0], {
    analysis: { memberships: analysisCohorts.map(({ cohortId }) => ({ cohortId })) },
  });
  const { runId } = await run(contract);
  const [headings, first, , unreported] = parse(await exported(results, { runId, format: 'csv' }));
  expect(headings.slice(9).join(' ')).toBe(
    'correct.code runId cohorts inputTokens outputTokens totalTokens cost currency config',
  );
  expect(first.slice(10)).toEqual([runId, '["easy"]', '7', '2', '', '0.25', 'USD', '{"skill":3}']);
  expect(unreported.slice(11, -1)).toEqual(['[]', '', '', '', '', '']);
  expect(await goldReads(orchestrator.store)).toEqual([]);
  const [line] = (await exported(results, { runId, format: 'jsonl', gold: true })).split('\n');
  expect(JSON.parse(line)).toMatchObject({
    runId,
    cohorts: ['easy', 'answer-yes'],
    cost: 0.25,
    config: { skill: 3 },
  });
});

test("JUnit's verdict alone passes or fails with the gate", async () => {
  const { run, results } = await resultsApi(solver().executor);
  const totalsOf = async (contract) =>
    elementsOf(await exported(results, { runId: (await run(contract)).runId, format: 'junit-verdict' }))[0];
  const contract = contractOf(40);
  expect(await totalsOf(contract)).toMatchObject({ tests: '1', failures: '0', errors: '0' });
  const decision = { ...contract.decision, threshold: 0.95 };
  expect(await totalsOf({ ...contract, decision })).toMatchObject({ tests: '1', failures: '1', errors: '0' });
});

test('an export of many parts loses no character', async () => {
  const { run, results } = await resultsApi();
  const texts = ['', 'x', 'xx', 'xxx'].map((start) => start + '😀'.repeat(100_000));
  const { runId } = await run(scriptedContract({ ...texts.map((text) => ({ old: text, new: '' })) }));
  const lines = (await exported(results, { runId, format: 'jsonl', gold: true })).trim().split('\n');
  expect(texts.every((text, at) => JSON.parse(lines[2 * at]).output === text)).toBe(true);
});

test('JUnit has failed calls as errors and low scores as failures, whatever the text', async () => {
  const { run, results } = await resultsApi();
  const inputs = Object.fromEntries(HOSTILE.map((text, at) => [`${at}${text}`, { old: RIGHT, new: text }]));
  const { runId } = await run(
    scriptedContract({ ...inputs, broken: { old: RIGHT, new: { fail: 'timeout' } } }),
  );
  const elements = elementsOf(await exported(results, { runId, format: 'junit', gold: true }));
  const tagged = (tag) => elements.filter((element) => element.tag === tag);
  const { length } = HOSTILE;
  expect(tagged('testsuite')).toMatchObject([
    { tests: '1', failures: '1' },
    { name: 'release.old', tests: `${length + 1}`, failures: '0', errors: '0' },
    { name: 'release.new', failures: `${length}`, errors: '1' },
  ]);
  expect([tagged('failure').length, tagged('error')]).toMatchObject([length + 1, [{ type: 'timeout' }]]);
  expect(
    tagged('testcase')
      .slice(1, 3)
      .map(({ name }) => name),
  ).toEqual(Object.keys(inputs).slice(0, 2));
});

test('JUnit does not pass a decision that a run which only executed never made', async () => {
  const { run, results } = await resultsApi(solver().executor);
  const errorsOf = async (contract) => {
    const { runId } = await run(contract, { executeOnly: true });
    return elementsOf(await exported(results, { runId, format: 'junit' })).filter(
      ({ tag }) => tag === 'error',
    );
  };
  expect(await errorsOf(contractOf(4))).toMatchObject([{ type: 'NO VERDICT' }]);
  expect(await errorsOf(contractOf(4, { decision: undefined }))).toEqual([]);
});

test("Markdown shows users' text as text", async () => {
  const { run, results } = await resultsApi();
  for (const texts of [HOSTILE.slice(0, 5), HOSTILE.slice(4, 14)]) {
    const inputs = Object.fromEntries(texts.map((text) => [text, { old: RIGHT, new: text }]));
    const { runId } = await run(scriptedContract(inputs, { contractId: texts[0] }));
    const markdown = await exported(results, { runId, format: 'markdown', gold: true });
    const html = new MarkdownIt({ html: true }).render(markdown);
    const tags = new Set(html.match(/(?<=<)\w+/g));
    expect([...tags].sort().join(' ')).toBe('code h2 h3 p pre table tbody td th thead tr');
    expect(html.match(/<h\d/g)).toHaveLength(4);
    expect(html.replace(/<pre>.*?<\/pre>/gs, '')).not.toContain('@team');
  }
});

test('the commands read, compare and export what `run` left', async () => {
  const { url } = await served(solver().executor);
  const evaluators = [{ evaluatorKind: 'exact-match', actualPointer: '/0' }];
  const cwd = writeFiles({
    'a.json': contractOf(20),
    'b.json': contractOf(20, { evaluators }),
    'kept.csv': 'kept',
  });
  const command = (line) => evalmesh(cwd, ...line.split(' '));
  await command(`run a.json --run-id a --service ${url}`);
  await command('run b.json --run-id b --from a');

  expect(await command('compare a b')).toMatchObject({
    exitCode: 3,
    stdout: expect.stringMatching(
      /the instrument differs: evaluator exact-match: actualPointer was [\s\S]*They share calls/,
    ),
  });
  expect((await command('history release')).stdout).toMatch(
    /\+50\.0 points[\s\S]*Not comparable[\s\S]*one measurement with a/,
  );
  expect(JSON.parse((await command('samples a --only improved --limit 3 --json')).stdout)).toMatchObject({
    samples: [{ sampleId: 's3' }, {}, {}],
    counts: { improved: 10 },
  });
  expect((await command('sample a s3')).stdout).toMatch(
    /Expected: yes[\s\S]*old[\s\S]*Output: no\n {2}correct: false/,
  );
  expect((await command('export nothing --format csv --output kept.csv')).exitCode).toBe(2);
  expect(readFileSync(join(cwd, 'kept.csv'), 'utf8')).toBe('kept');
  await command('export a --format csv --gold --output kept.csv');
  expect([
    parse(readFileSync(join(cwd, 'kept.csv'))).length,
    statSync(join(cwd, 'kept.csv')).mode & 0o777,
  ]).toEqual([41, 0o600]);
  await command('run a.json --run-id part --from a --limit 5');
  expect((await command('history release')).stdout).not.toContain('part ');
  expect(await command('rebuild-views')).toMatchObject({
    exitCode: 0,
    stdout: 'Rebuilt the views of 3 runs.',
  });
});
