// Each folder of test/stored is a store as a release wrote it: see scripts/store-run.ts and store-history.ts.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import {
  loadEvaluationResult,
  openResultStore,
  prepareEvaluation,
  redecide,
  rescore,
  saveEvaluationResult,
} from '../orchestrator/apps/library/core.entry.js';
import { sweep } from '../orchestrator/platform/operations/retention.js';
import { StoredRun } from '../orchestrator/platform/runs/documents.js';
import { bucketStream } from '../orchestrator/store/bucket.js';
import { openStore } from '../orchestrator/store/store.js';
import { verifyRun } from '../orchestrator/store/verify.js';
import { AdminService } from '../proto/gen/evalmesh/v1/admin_service_pb.js';
import { ResultService } from '../proto/gen/evalmesh/v1/result_service_pb.js';
import { adder, declaration, length } from '../scripts/stored-example.js';
import { createOpenAiExecutor } from '../services/openai/executor.js';
import { writeFiles } from './support/files.js';
import { localApi, served } from './support/runs.js';
import { expectVersion1Events, isOnDisk } from './support/stored.js';

const read = (folder, name) => readFileSync(join(import.meta.dirname, 'stored', folder, name), 'utf8');
const notesOf = (folder) => JSON.parse(read(folder, 'notes.json'));
const ref = { tenant: 'default', runId: 'stored' };

async function load(folder, services = []) {
  const dataDir = writeFiles({ 'keys/key-1.json': read(folder, 'throwaway-key.json') });
  const store = await openStore({ dataDir });
  const { broker } = store;
  for (const line of read(folder, 'messages.jsonl').trim().split('\n')) {
    const { stream, sequence, subject, text, base64 } = JSON.parse(line);
    if (stream.startsWith('KV_')) await broker.ensureStreams(bucketStream(stream.split('_').at(-1)));
    const bytes = base64 ? Buffer.from(base64, 'base64') : Buffer.from(text);
    // What was erased has left gaps.
    for (let at = 0; at < sequence; ) {
      at = await broker.append(subject, bytes);
      if (at < sequence) await broker.manager.streams.deleteMessage(stream, at, true);
    }
  }
  const urls = await Promise.all(services.map(async (service) => (await served(service)).url));
  const api = await localApi(urls, store);
  const open = (runId) => StoredRun.open(store, { ...ref, runId });
  return {
    ...api,
    store,
    dataDir,
    results: api.client(ResultService),
    admin: api.client(AdminService),
    contractOf: async (runId) => (await (await open(runId)).submission()).contract,
    verify: (runId) => verifyRun(store, { ...ref, runId }),
  };
}

async function openLibrary(dataDir, folder) {
  const library = await openResultStore({ dataDir });
  onTestFinished(library.close);
  const prepared = await prepareEvaluation(declaration);
  const { references } = notesOf(folder);
  return {
    ...library,
    load: (name) => loadEvaluationResult({ prepared, reference: references[name], ...library }),
  };
}

test.each(['v1', 'v2'])('a run of format %s opens, verifies and is scored again', async (format) => {
  const { store, results, runs, run, finish } = await load(format);
  expect(await verifyRun(store, ref)).toMatchObject({ verified: true, gold: 'checked', records: 35 });
  const { report } = await finish('stored');
  expect(report.analyses['correct:old'].estimate).toBe(0.5);
  expect(await results.rebuildViews({})).toMatchObject({ skipped: [] });
  expect((await runs.listRuns({})).runs.at(-1)).toMatchObject({ runId: 'stored', status: 'completed' });
  expect((await results.listSamples(ref)).counts).toMatchObject({ improved: 2, unchanged: 3, failed: 1 });
  const { trials } = await results.getSample({ ...ref, sampleId: 's3' });
  expect(trials.map(({ executionJson }) => JSON.parse(executionJson).output)).toEqual(['6.', '6']);

  // No service is attached, so each of these has only the stored evidence to go on.
  const { contract } = await (await StoredRun.open(store, ref)).submission();
  const again = await run(contract, { reuse: { runId: 'stored', depth: 'evaluation' } });
  expect(again.report.analyses).toEqual(report.analyses);

  const evaluators = [{ evaluatorKind: 'criteria', assertions: [{ type: 'regex', pattern: '^\\d\\.?$' }] }];
  const rescored = await run(
    { ...contract, evaluators, decision: undefined },
    { reuse: { runId: 'stored' } },
  );
  expect(rescored.report.bundleDigests.execution).toBe(report.bundleDigests.execution);
  expect(rescored.report.analyses['pass:old'].estimate).toBeCloseTo(5 / 6);
  expect(rescored.report.analyses['pass:new']).toMatchObject({ estimate: 1, unitCount: 5 });
});

test('format 2 has a run that reused calls, and a saved result', async () => {
  const { store, dataDir, run, contractOf, verify, admin } = await load('v2');
  expect([await verify('reused'), await verify('saved')]).toMatchObject([
    { verified: true },
    { verified: true },
  ]);
  const { report } = await run(await contractOf('reused'), { runId: 'again', reuse: { runId: 'reused' } });
  expect(report.reuse.sources).toMatchObject([
    { runId: 'stored', calls: 17 },
    { runId: 'reused', calls: 6 },
  ]);
  await expectVersion1Events(store, ['again']);
  expect((await admin.eraseGold({ runId: 'stored' })).derivedRunIds).toEqual(['again', 'reused']);
  const saved = await (await openLibrary(dataDir, 'v2')).load('saved');
  expect(saved.analysisResults['length:old'].estimate).toBeCloseTo(4 / 3);
});

test('a chain of format 1 is reused whole, and keeps its scores when it is erased', async () => {
  const { run, finish, contractOf, results, admin, verify } = await load('v1-history');
  const { report } = await run(await contractOf('redecided'), {
    runId: 'today',
    reuse: { runId: 'redecided' },
  });
  expect(report.reuse.sources).toMatchObject([
    { runId: 'executed', calls: 12 },
    { runId: 'rescored', calls: 11 },
  ]);
  expect(report.analyses).toEqual((await finish('redecided')).report.analyses);
  expect((await admin.eraseGold({ runId: 'executed' })).derivedRunIds).toEqual([
    'redecided',
    'rescored',
    'today',
  ]);
  expect(await verify('redecided')).toMatchObject({ verified: true });
  expect((await results.listSamples({ runId: 'redecided' })).counts).toMatchObject({
    improved: 2,
    unchanged: 3,
    failed: 1,
  });
});

test('a run that 0.1.0 erased still has its scores', async () => {
  const { results, verify } = await load('v1-history');
  expect(await verify('erased')).toMatchObject({ verified: true, gold: 'erased' });
  expect((await results.listSamples({ runId: 'erased' })).counts).toMatchObject({
    improved: 2,
    unchanged: 2,
  });
});

test('a run that was killed under 0.1.0 goes on without repeating a recorded call', async () => {
  const inputs = [];
  const execute = (call) => inputs.push(call.input) && adder.execute(call);
  const { run, contractOf, verify, store } = await load('v1-history', [{ ...adder, execute }, length]);
  const { report } = await run(await contractOf('killed'), { runId: 'killed' });
  expect(inputs.sort()).toEqual([3, 3, 4, 4]);
  expect(report.analyses['correct:new-vs-old'].estimate).toBeCloseTo(0.4);
  expect(await verify('killed')).toMatchObject({ verified: true });
  await expectVersion1Events(store, ['killed']);
});

test("0.1.0's calls to a model are reused, but for a reply that held its reasoning", async () => {
  // Only plans are made with it, so nothing is sent to that address.
  const model = createOpenAiExecutor({ api: 'chat', baseUrl: notesOf('v1-history').baseUrl });
  const { runs, contractOf, store } = await load('v1-history', [model, length]);
  const contract = await contractOf('model');
  await (await localApi([], store)).run(contract, { runId: 'later', reuse: { runId: 'model' } });
  for (const runId of ['model', 'later']) {
    const { calls } = await runs.planRun({ contractJson: JSON.stringify(contract), reuse: { runId } });
    expect(calls[0]).toMatchObject({ reused: 2, made: 1 });
  }
});

test('a result that 0.1.0 saved is listed, verified, loaded, scored again and erased', async () => {
  const { runs, run, results, admin, verify, dataDir } = await load('v1-history');
  const listed = (await runs.listRuns({ contractId: 'triples' })).runs;
  expect(listed.map(({ runId }) => runId).sort()).toEqual(['resaved', 'saved']);
  expect(await verify('resaved')).toMatchObject({ verified: true, records: 9 });
  await expect(results.listSamples({ runId: 'saved' })).rejects.toThrow('without its samples');
  expect((await results.rebuildViews({})).skipped).toMatchObject([{ runId: 'erased' }]);

  const library = await openLibrary(dataDir, 'v1-history');
  const { report } = await rescore(declaration, await library.load('saved'));
  expect(report.reuse.sources).toMatchObject([{ runId: 'saved', calls: 6 }]);
  const result = await redecide(declaration, await library.load('resaved'), { runId: 'whole' });
  await saveEvaluationResult({ result, store: library.store });
  expect((await results.listSamples({ runId: 'whole' })).samples).toHaveLength(3);
  const contract = {
    schemaVersion: 'evalmesh.contract/v1',
    contractId: 'triples',
    version: '1',
    dataset: { ...declaration.dataset, version: '1' },
    variants: [
      {
        variantId: 'old',
        executor: { registryId: 'executor:adder', version: '1', config: { style: 'old' } },
      },
    ],
    evaluators: [{ evaluatorKind: 'exact-match' }],
  };
  expect((await run(contract, { runId: 'built', reuse: { runId: 'saved' } })).status).toBe('completed');

  expect((await admin.eraseGold({ runId: 'saved' })).derivedRunIds).toEqual(['built', 'resaved', 'whole']);
  expect(['saved-gold', '\\"sampleId\\":\\"t1\\"'].filter((text) => isOnDisk(dataDir, text))).toEqual([]);
  await expect(library.load('resaved')).rejects.toThrow('erased');
});

test('retention finds a result that 0.1.0 saved, by the day on which it ran', async () => {
  const { admin, orchestrator, verify, dataDir } = await load('v1-history');
  const { report } = await (await openLibrary(dataDir, 'v1-history')).load('resaved');
  await admin.setRetention({ goldDays: 1 });
  await sweep(orchestrator, 'default', Date.parse(report.finishedAt) + 86_400_001);
  expect([await verify('saved'), await verify('resaved')]).toMatchObject([
    { gold: 'erased' },
    { gold: 'erased' },
  ]);
});
