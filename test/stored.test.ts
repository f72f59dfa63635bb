// Each folder of test/stored is a run as an earlier release wrote it; scripts/store-run.ts makes one.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { StoredRun } from '../orchestrator/platform/runs/documents.js';
import { openStore } from '../orchestrator/store/store.js';
import { verifyRun } from '../orchestrator/store/verify.js';
import { ResultService } from '../proto/gen/evalmesh/v1/result_service_pb.js';
import { writeFiles } from './support/files.js';
import { localApi } from './support/runs.js';

const STORED = join(import.meta.dirname, 'stored');
const ref = { tenant: 'default', runId: 'stored' };

async function load(format) {
  const read = (name) => readFileSync(join(STORED, format, name), 'utf8');
  const store = await openStore({ dataDir: writeFiles({ 'keys/key-1.json': read('throwaway-key.json') }) });
  const api = await localApi([], store);
  for (const line of read('messages.jsonl').trim().split('\n')) {
    const { sequence, subject, text } = JSON.parse(line);
    expect(await store.broker.append(subject, Buffer.from(text))).toBe(sequence);
  }
  return { ...api, store, results: api.client(ResultService) };
}

test.each(readdirSync(STORED))('a run of format %s opens, verifies and is scored again', async (format) => {
  const { store, results, runs, run, finish } = await load(format);
  expect(await verifyRun(store, ref)).toMatchObject({ verified: true, gold: 'checked', records: 35 });
  const { report } = await finish('stored');
  expect(report.analyses['correct:old'].estimate).toBe(0.5);
  expect(await results.rebuildViews({})).toMatchObject({ runCount: 1, skipped: [] });
  expect((await runs.listRuns({})).runs).toMatchObject([{ runId: 'stored', status: 'completed' }]);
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
