import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { BLOB_STREAM } from '../orchestrator/store/subjects.js';
import { ResultService } from '../proto/gen/evalmesh/v1/result_service_pb.js';
import { startNats } from './support/nats.js';
import { testReplica } from './support/replica.js';
import {
  COSTED,
  costing,
  exported,
  goldReads,
  resultsApi,
  scripted,
  scriptedContract,
} from './support/results.js';
import { contractOf, localApi, served, solver } from './support/runs.js';

const COSTS = {
  same: { old: 2, new: 2 },
  better: { old: 5, new: 1 },
  worse: { old: 1, new: 2 },
  broken: { old: 1, new: { fail: 'timeout' } },
  'Far Worse': { old: 1, new: 9 },
  offScale: { old: 99, new: 1 },
  dear: { old: 8, new: 8 },
};
const idsOf = ({ samples }) => samples.map(({ sampleId }) => sampleId);

describe('samples', () => {
  test('of a blocked family are listed by the criterion that blocks it', async () => {
    const api = await localApi([(await served(solver().executor)).url]);
    const contract = contractOf(100);
    const worse = { ...contract.variants[0], variantId: 'worse' };
    worse.executor = { ...worse.executor, config: { skill: 0 } };
    const members = ['new', 'worse'].map((id) => ({
      analysisId: id,
      treatmentVariantId: id,
      metricId: 'correct',
    }));
    const criteria = members.map(({ analysisId }) => ({ analysisId, minimumEffect: 0 }));
    const { runId, verdict } = await api.run({
      ...contract,
      variants: [...contract.variants, worse],
      analyses: [{ analysisKind: 'comparison-family', analysisId: 'all', members }],
      decision: { decisionKind: 'comparison-family', analysisId: 'all', criteria },
    });
    const { counts } = await api.client(ResultService).listSamples({ runId });
    expect([verdict, counts.regressed]).toEqual(['BLOCK', 30]);
  });

  test('come regressions first by the direction of the metric, with failures kept apart', async () => {
    const { run, results } = await resultsApi();
    const { runId } = await run(scriptedContract(COSTS, COSTED));
    const list = (query = {}) => results.listSamples({ runId, ...query });

    const all = await list();
    expect(idsOf(all)).toEqual(['Far Worse', 'worse', 'broken', 'offScale', 'better', 'dear', 'same']);
    expect(all.counts).toMatchObject({ total: 7, regressed: 2, improved: 1, unchanged: 2, failed: 2 });
    expect(all.samples[0]).toMatchObject({ difference: 8, change: 'regressed' });
    expect(all.samples[2].scores[1]).toMatchObject({ status: 'failed', code: 'timeout' });
    expect(all.samples[2].scores[1].value).toBeUndefined();
    expect(all.samples[3].scores[0]).toMatchObject({ status: 'failed', code: 'metric-scale-out-of-range' });
    expect(all.metrics.map(({ metricId }) => metricId)).toEqual(['cost']);

    expect(idsOf(await list({ order: 'dataset' }))).toEqual(Object.keys(COSTS));
    expect(idsOf(await list({ filter: 'regressed', treatmentVariantId: 'old' }))).toEqual(['better']);
    expect(await list({ search: 'WORSE', filter: 'failed' })).toMatchObject({
      samples: [],
      counts: { total: 2 },
    });
    const first = await list({ pageSize: 4 });
    const second = await list({ pageSize: 4, pageToken: first.nextPageToken });
    expect([...idsOf(first), ...idsOf(second), second.nextPageToken]).toEqual([...idsOf(all), '']);

    await expect(list({ metricId: 'note' })).rejects.toThrow(
      /metricId: there is no numeric or boolean metric/,
    );
    await expect(list({ filter: 'regresed' })).rejects.toThrow(/did you mean "regressed"/);
    await expect(list({ pageToken: '-1' })).rejects.toThrow(/pageToken/);
    await expect(list({ treatmentVariantId: 'old', controlVariantId: 'old' })).rejects.toThrow(
      /two different/,
    );
  });

  test('average their trials, and are compared only when whole', async () => {
    const { run, results } = await resultsApi();
    const inputs = {
      shuffled: { old: [0.1, 0.2, 0.3], new: [0.3, 0.2, 0.1] },
      gap: { old: [1, 1, 1], new: [9, { fail: 'refused' }, 7] },
    };
    const { runId } = await run(scriptedContract(inputs, { ...COSTED, experiment: { trials: 3 } }));
    const { samples, counts } = await results.listSamples({ runId, order: 'dataset' });
    expect(counts).toMatchObject({ regressed: 0, improved: 0, unchanged: 1, failed: 1 });
    expect(samples[1].scores[1]).toMatchObject({
      status: 'partial',
      value: 8,
      scoredTrials: 2,
      code: 'refused',
    });
  });

  test('agree with the report under a sequential stop, an independent design and a composite', async () => {
    const { run, results } = await resultsApi(solver().executor);
    const allocations = ['old', 'new'].map((variantId) => ({ variantId, weight: 1 }));
    const composite = {
      evaluators: [
        { evaluatorKind: 'exact-match' },
        { evaluatorKind: 'criteria', assertions: [{ type: 'min_length', value: 1 }] },
      ],
      analyses: [
        {
          analysisKind: 'composite-quality-interval',
          analysisId: 'blend:new',
          variantId: 'new',
          compositeMetricId: 'blend',
          components: ['correct', 'pass'].map((metricId) => ({ metricId, weight: 0.5 })),
        },
      ],
      decision: { decisionKind: 'analysis', analysisId: 'blend:new', threshold: 0.5 },
    };
    const designs = [
      { decision: { ...contractOf(0).decision, stopping: 'sequential' } },
      { experiment: { sampling: { samplingKind: 'independent', allocations } } },
      composite,
    ];
    const notCounted = [];
    for (const design of designs) {
      const { runId, report } = await run(contractOf(300, design));
      const { samples, metric, counts } = await results.listSamples({ runId, pageSize: 1000 });
      const scored = samples.map(({ scores }) => scores[1]).filter(({ status }) => status === 'scored');
      const { estimate, unitCount } = report.analyses[`${metric.metricId}:new`];
      expect(scored).toHaveLength(unitCount);
      expect(scored.reduce((sum, { value }) => sum + value, 0) / unitCount).toBeCloseTo(estimate, 12);
      notCounted.push(counts.notCounted);
    }
    expect(notCounted.map((count) => count > 200)).toEqual([true, false, false]);
  });

  test('that a cancellation cut off are not run, and have not failed', async () => {
    const never = ({ signal }) => new Promise((_, reject) => signal.addEventListener('abort', reject));
    const { executor, calls } = solver({ execute: (call) => (call.input < 5 ? undefined : never(call)) });
    const { submit, finish, runs, results } = await resultsApi(executor);
    const runId = await submit(contractOf(100));
    await vi.waitUntil(() => calls.length === 42, 30_000);
    await expect(results.listSamples({ runId })).rejects.toThrow(/RUN_UNFINISHED/);
    await runs.cancelRun({ runId });
    await finish(runId);

    const { samples, counts } = await results.listSamples({ runId, order: 'dataset' });
    expect(counts).toMatchObject({ total: 100, failed: 0, regressed: 0 });
    expect(samples[5].scores[0]).toMatchObject({ status: 'not-run', code: 'cancelled' });
    const { trials } = await results.getSample({ runId, sampleId: 's99' });
    expect(trials.map(({ executionJson }) => executionJson)).toEqual([undefined, undefined]);
    expect(
      (await exported(results, { runId, format: 'csv', gold: true })).match(
        /^"s\d+",.*,"cancelled","cancelled",/gm,
      ),
    ).toHaveLength(32);
  });

  test('whose later trials never started are partial, and have not failed', async () => {
    const { run, results } = await resultsApi(solver().executor);
    const policy = { budget: { execution: { maxInvocations: 8 } } };
    const { runId } = await run(contractOf(4, { experiment: { trials: 2 }, policy }));
    const { samples, counts } = await results.listSamples({ runId });
    expect(samples[0].scores[0]).toMatchObject({ status: 'partial', scoredTrials: 1 });
    expect(counts).toMatchObject({ total: 4, failed: 0 });
    expect(await exported(results, { runId, format: 'junit' })).not.toContain('not scored in full');
  });

  test('can be listed and opened when the store has no room for their index', async () => {
    const { run, results, orchestrator } = await resultsApi();
    const { runId } = await run(scriptedContract(COSTS, COSTED));
    const { streams } = orchestrator.store.broker.manager;
    await streams.update(BLOB_STREAM, { max_bytes: (await streams.info(BLOB_STREAM)).state.bytes + 1 });
    expect((await results.listSamples({ runId })).counts.regressed).toBe(2);
    expect((await results.getSample({ runId, sampleId: 'Far Worse' })).trials).toHaveLength(2);
  });

  test('of a run that only executed show its failures', async () => {
    const { run, results } = await resultsApi();
    const { runId } = await run(scriptedContract(COSTS, { evaluators: [], decision: undefined }), {
      executeOnly: true,
    });
    const { samples, counts, metric } = await results.listSamples({ runId });
    expect([metric, counts.failed]).toEqual([undefined, 1]);
    expect(samples[0].scores).toMatchObject([{ status: 'not-run' }, { status: 'failed', code: 'timeout' }]);
  });
});

describe('one sample', () => {
  test('has the outputs of the run that executed and the scores of the run that scored', async () => {
    const { run, results, orchestrator } = await resultsApi();
    await run(scriptedContract(COSTS), { runId: 'first' });
    await run(scriptedContract(COSTS, COSTED), { runId: 'second', reuse: { runId: 'first' } });

    const { sampleJson, trials } = await results.getSample({ runId: 'second', sampleId: 'better' });
    expect(JSON.parse(sampleJson)).toEqual({
      sampleId: 'better',
      input: COSTS.better,
      expected: 'secret gold',
    });
    expect(trials.map(({ executionJson }) => JSON.parse(executionJson).output)).toEqual([5, 1]);
    expect(JSON.parse(trials[0].scoreJson).observations).toMatchObject([
      { metricId: 'cost', value: 5, evidence: { value: 'secret evidence' } },
      { metricId: 'note', value: 'secret note on 5' },
    ]);
    expect(trials[0].callsJson.map((text) => JSON.parse(text).stage)).toEqual(['evaluation']);
    await expect(results.getSample({ runId: 'second', sampleId: 'nobody' })).rejects.toThrow(
      /SAMPLE_NOT_FOUND/,
    );
    expect(await goldReads(orchestrator.store)).toEqual(
      ['second', 'first'].map((runId) => ({ purpose: 'sample', runId, sampleId: 'better' })),
    );
  });

  test('is found across the parts of a large dataset, with the last attempt at its call', async () => {
    const failure = { code: 'transport-error' };
    const { run, results } = await resultsApi(
      solver({
        execute: ({ input, attemptNumber }) => (attemptNumber < 2 ? { failure } : { output: input.length }),
      }).executor,
    );
    const inputs = Object.fromEntries(
      [1, 300_000, 2, 700_000, 3].map((size) => [`n${size}`, 'é'.repeat(size)]),
    );
    const retry = { maxAttempts: 2, retryableErrorCodes: [failure.code], backoff: { backoffKind: 'none' } };
    const { runId } = await run(scriptedContract(inputs, { policy: { execution: { retry } } }));
    for (const [sampleId, input] of Object.entries(inputs)) {
      const { sampleJson, trials } = await results.getSample({ runId, sampleId });
      expect(JSON.parse(sampleJson).input === input).toBe(true);
      expect(JSON.parse(trials[1].executionJson)).toMatchObject({
        output: input.length,
        attempts: [{ error: failure }, {}],
      });
    }
  });
});

test('gold needs its role and its tenant, is in no view, and is gone once erased, unlike the scores', async () => {
  const server = await testReplica({ services: [(await served([scripted(), costing])).url] });
  const { store } = server.orchestrator;
  const { runId } = await server.run(scriptedContract(COSTS, COSTED));
  const as = async (roles, tenant) => server.client(ResultService, await server.keyFor(roles, tenant));
  const [viewer, gold, stranger] = [
    await as(['viewer']),
    await as(['gold']),
    await as(['viewer', 'gold', 'admin'], 'other'),
  ];
  const sample = { runId, sampleId: 'worse' };

  await expect(viewer.getSample(sample)).rejects.toThrow(/PERMISSION_DENIED/);
  await expect(exported(viewer, { runId, format: 'csv', gold: true })).rejects.toThrow(/PERMISSION_DENIED/);
  await expect(viewer.rebuildViews({})).rejects.toThrow(/PERMISSION_DENIED/);
  await expect(stranger.getSample(sample)).rejects.toThrow(/RUN_NOT_FOUND/);
  await expect(stranger.listSamples({ runId })).rejects.toThrow(/RUN_NOT_FOUND/);
  expect((await stranger.rebuildViews({})).runCount).toBe(0);
  expect(await goldReads(store)).toEqual([]);
  expect((await gold.getSample(sample)).sampleJson).toContain('secret gold');

  const { bundleDigests } = await store.run('default', runId).receipt();
  const view = await store.blobs('default').get(bundleDigests.table);
  expect([view.includes('Far Worse'), view.includes('secret')]).toEqual([true, false]);

  const listed = await viewer.listSamples({ runId });
  await store.run('default', runId).erase('test');
  await expect(gold.getSample(sample)).rejects.toThrow(/GOLD_ERASED/);
  expect((await server.client(ResultService).rebuildViews({})).skipped).toMatchObject([
    { runId, errorCode: 'GOLD_ERASED' },
  ]);
  expect(await viewer.listSamples({ runId })).toEqual(listed);
});

test("with the views deleted and rebuilt, the API's answers are identical", async () => {
  const nats = await startNats();
  onTestFinished(() => nats.stop());
  const store = await nats.openStore();
  const first = await localApi([(await served([scripted(), costing])).url], store);
  const costed = scriptedContract(COSTS, { ...COSTED, version: '2' });
  await first.run(scriptedContract(COSTS), { runId: 'a' });
  await first.run(costed, { runId: 'b', reuse: { runId: 'a' } });
  await first.run(costed, { runId: 'c' });
  await first.run(costed, { runId: 'd', reuse: { runId: 'c', depth: 'failed-calls' } });

  async function answersOf({ runs, client }) {
    const results = client(ResultService);
    const answers = [
      await runs.listRuns({}),
      await results.getContractHistory({ contractId: 'release' }),
      await results.compareRuns({ leftRunId: 'b', rightRunId: 'c' }),
    ];
    for (const runId of 'abcd') {
      answers.push(
        await results.listSamples({ runId }),
        await results.getSample({ runId, sampleId: 'broken' }),
      );
      for (const format of ['junit', 'markdown', 'jsonl', 'csv'])
        answers.push(await exported(results, { runId, format, gold: true }));
    }
    return answers;
  }
  const before = await answersOf(first);
  expect(before[0].runs).toHaveLength(4);
  const locations = store.bucket('locations', 'default');
  for (const { value } of await locations.list()) await store.blobs('default').delete(value.digest);
  for await (const { config } of store.broker.manager.streams.list())
    if (config.name.startsWith('KV_')) await store.broker.manager.streams.delete(config.name);

  const second = await localApi([], await nats.openStore());
  expect((await second.runs.listRuns({})).runs).toEqual([]);
  expect(await second.client(ResultService).rebuildViews({})).toMatchObject({ runCount: 4, skipped: [] });
  expect(await locations.list()).toHaveLength(4);
  expect(await answersOf(second)).toEqual(before);

  // Wrong entries are replaced too, and not only missing ones.
  const list = store.bucket('runs', 'default');
  const { value } = await list.get('a');
  await list.put('a', { summary: { ...value.summary, verdict: 'RELEASE' }, frame: 1e9 });
  await list.put('ghost', { ...value, summary: { ...value.summary, runId: 'ghost' } });
  await locations.put('a', (await locations.get('c')).value);
  await second.client(ResultService).rebuildViews({});
  expect(await answersOf(second)).toEqual(before);
});
