// PlanRun with a contract's files, as the console sends them.
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, it, onTestFinished, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { layOut, readChosen } from '../../orchestrator/apps/console/dispatch/attachments.js';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { evalmesh } from '../support/cli.js';
import { writeFiles } from '../support/files.js';
import { testReplica } from '../support/replica.js';
import { served, solver } from '../support/runs.js';

const CSV = 'id,input,expected,note\na,1,yes,x\nb,2,no,y\n';

async function start() {
  const { executor } = solver({ capabilities: { workspace: true }, execute: () => ({ output: 'yes' }) });
  const replica = await testReplica({ services: [(await served(executor)).url] });
  const runs = replica.client(RunService, await replica.keyFor(['dispatcher']));
  const plan = (files) =>
    runs.planRun({
      files: Object.entries(files).map(([path, content]) => ({ path, content: Buffer.from(content) })),
    });
  return { replica, runs, plan };
}

const contractWith = (dataset, variant = {}) =>
  stringify({
    contractId: 'attached',
    dataset,
    variants: [{ variantId: 'app', executor: 'solver', ...variant }],
    evaluators: [{ evaluatorKind: 'exact-match' }],
  });

it('seals the plan that the CLI seals, for a key that may only dispatch, and keeps no file', async () => {
  const { replica, runs, plan } = await start();
  const contract = contractWith('../data/samples.csv.gz', {
    promptFile: 'prompts/app.md',
    workspace: { directory: 'repo' },
  });
  const own = { 'contract.yaml': contract, 'prompts/app.md': 'Answer {{input}}', 'repo/src/a.txt': 'a' };
  const cwd = writeFiles({
    ...Object.fromEntries(Object.entries(own).map(([path, text]) => [`evals/${path}`, text])),
    'data/samples.csv.gz': gzipSync(CSV),
  });
  const temporary = writeFiles();
  vi.stubEnv('EVALMESH_API_KEY', replica.apiKey);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { stdout } = await evalmesh(cwd, 'plan', 'evals/contract.yaml', '--json', '--server', replica.url);

  vi.stubEnv('TMPDIR', temporary);
  const planned = await plan({ ...own, '../data/samples.csv.gz': gzipSync(CSV) });
  expect(planned).toMatchObject({ planDigest: JSON.parse(stdout).planDigest, ignoredColumns: ['note'] });
  expect(readdirSync(temporary)).toEqual([]);
  const { run } = await runs.submitRun({ contractJson: planned.contractJson });
  expect((await replica.finish(run.runId)).progress).toMatchObject({ completed: 2, failed: 0 });

  const columnData = [
    { name: 'input', data: ['1', '2', '3'] },
    { name: 'expected', data: ['yes', 'no', 'no'] },
  ];
  const parquet = await plan({
    'contract.yaml': contractWith('rows.parquet'),
    'rows.parquet': parquetWriteBuffer({ columnData }),
  });
  expect(parquet.calls[0]).toMatchObject({ variantId: 'app', made: 3 });
});

it("packs a workspace around the contract as the CLI does, without the contract's file and its dataset", async () => {
  const { replica, runs } = await start();
  const contract = contractWith('rows.csv', { workspace: { directory: '..' } });
  const texts = { 'repo/evals/release.yml': contract, 'repo/evals/rows.csv': CSV, 'repo/src/a.txt': 'a' };
  vi.stubEnv('EVALMESH_API_KEY', replica.apiKey);
  onTestFinished(() => void vi.unstubAllEnvs());
  const words = ['plan', 'repo/evals/release.yml', '--json', '--server', replica.url];
  const { stdout } = await evalmesh(writeFiles(texts), ...words);
  const folder = await readChosen(
    Object.entries(texts).map(([webkitRelativePath, text]) =>
      Object.assign(new File([text], 'name'), { webkitRelativePath }),
    ),
  );
  expect(await runs.planRun({ files: layOut(folder, contract) })).toMatchObject({
    planDigest: JSON.parse(stdout).planDigest,
    notices: [expect.stringMatching(/: repo.evals.release\.yaml, repo.evals.rows\.csv$/)],
  });
});

it('refuses a few kilobytes that would unpack to more than a request may hold', async () => {
  const { plan } = await start();
  const variant = (variantId) => ({ variantId, executor: 'solver', promptFile: 'long.md.gz' });
  const contract = { ...parse(contractWith('rows.csv')), variants: [...'abcdefghi'].map(variant) };
  const files = { 'contract.yaml': stringify(contract), 'rows.csv': CSV };
  await expect(plan({ ...files, 'long.md.gz': gzipSync('a'.repeat(4_000_000)) })).rejects.toThrow(
    'hold over 32 MiB',
  );
});

it("names the user's file and line, also for what only the planner refuses", async () => {
  const { plan } = await start();
  await expect(plan({ 'contract.yaml': contractWith('data/rows.csv') })).rejects.toThrow(
    /: contract\.yaml:2: dataset\.file: data\/rows\.csv does not exist.*attach it/,
  );
  await expect(
    plan({ 'contract.yaml': contractWith('../rows.csv'), '../rows.csv': `${CSV}a,3,no,z\n` }),
  ).rejects.toThrow(/: \.\.\/rows\.csv:4: .*duplicate/);
  await expect(
    plan({ 'contract.yaml': contractWith('rows.csv', { executor: 'absent' }), 'rows.csv': CSV }),
  ).rejects.toThrow(/: contract\.yaml:5: variants\[0\]\.executor/);
});

it("reads and writes none of the server's files, and does not tell which exist", async () => {
  const { plan } = await start();
  const server = writeFiles({ 'private.csv': CSV });
  const refusalOf = (files, path) =>
    plan({ ...files, 'rows.csv': CSV }).then(
      () => 'it was accepted',
      ({ message }) => message.replace(path, 'PATH'),
    );
  const set = (executionContext) => ({
    'contract.yaml': contractWith('set.yaml'),
    'set.yaml': stringify({
      schemaVersion: 'omk.eval-sample-set/v3',
      samples: [{ sampleId: 'a', input: { inputKind: 'text', text: 'a' }, executionContext }],
    }),
  });
  const ways = [
    (path) => ({ 'contract.yaml': contractWith(path) }),
    (path) => ({ 'contract.yaml': contractWith('rows.csv', { promptFile: path }) }),
    (path) => ({ 'contract.yaml': contractWith('rows.csv', { workspace: { directory: path } }) }),
    (path) => set({ cwd: path }),
    (path) => set({ mocks: [{ tool: 'Read', return_file: path }] }),
  ];
  const secret = join(server, 'private.csv');
  for (const way of ways) {
    const absent = join(server, 'absent.csv');
    const expected = await refusalOf(way(absent), absent);
    expect(expected).toContain('PATH does not exist');
    const paths = [secret, server, resolve('dist/evalmesh.js')];
    expect(await Promise.all(paths.map((path) => refusalOf(way(path), path)))).toEqual(
      paths.map(() => expected),
    );
  }
  const climbing = `${'../'.repeat(20)}${relative('/', secret)}`;
  expect(await refusalOf(ways[1](climbing), secret)).toContain('PATH does not exist');

  for (const path of [secret, climbing, ''])
    await expect(plan({ 'contract.yaml': contractWith('rows.csv'), [path]: 'x' })).rejects.toThrow(
      'must be a relative path',
    );
  await expect(plan({ 'contract.yaml': '', 'contract.yaml/a': '' })).rejects.toThrow('clashes');
  expect(readFileSync(secret, 'utf8')).toBe(CSV);
});
