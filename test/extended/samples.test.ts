// From a count to its samples, through the API and the terminal.
import { expect, test } from 'vitest';
import { createContentSearch, openResult } from '../../orchestrator/platform/results/results.js';
import { AdminService } from '../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { ResultService } from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import { evalmesh } from '../support/cli.js';
import { writeFiles } from '../support/files.js';
import { goldReads } from '../support/results.js';
import * as show from '../support/showcase.js';

const { MODELS } = show;
const BRAZIL = 'language:portuguese_as_written_in_brazil';
const idsOf = ({ samples }) => samples.map(({ sampleId }) => sampleId);

async function open(execute = undefined) {
  const dataDir = writeFiles();
  const replica = await show.showcase(execute, { store: { dataDir } });
  const cli = async (...words) => (await evalmesh(dataDir, ...words, '--data-dir', '.')).stdout;
  return { ...replica, cli, results: replica.client(ResultService) };
}

test("each of a report's counts is that of its samples", async () => {
  const { run, results, cli } = await open();
  const { runId, report } = await run(show.modelsContract(40));
  const count = async (query) => (await results.listSamples({ runId, ...query })).matchCount;
  for (const { variantId, coverage, metrics } of report.variants) {
    const { confusion, histogram, cohorts } = metrics['intent.accuracy'];
    const own = (trials, more = {}) => count({ trials: { variantId, ...trials }, ...more });
    expect(await own({ outcome: 'call-failed' })).toBe(coverage.failed);
    expect(await own({ outcome: 'scored' }, { includeCohortIds: [BRAZIL] })).toBe(
      cohorts[BRAZIL].sampleCount,
    );
    for (const bar of histogram) expect(await own({ minScore: bar.from, maxScore: bar.to })).toBe(bar.count);
    for (const { count: trials, ...cell } of confusion) expect(await own({ confusion: cell })).toBe(trials);
  }
  expect(await count({ trials: { outcome: 'scoring-failed', variantId: 'tiny' } })).toBe(4);
  expect(await count({ excludeCohortIds: [BRAZIL] })).toBe(30);
  await expect(count({ includeCohortIds: ['language:em'] })).rejects.toThrow(
    /no cohort "language:em".*language:en/,
  );
  expect(await cli('samples', runId, '--cohort', BRAZIL)).toMatch(
    `10 samples in ${BRAZIL} on intent.accuracy`,
  );

  const { variants } = await results.getRanking({ runId });
  expect(variants.map(({ variantId }) => variantId)).toEqual([1, 0, 2, 3].map((at) => MODELS[at]));
  expect(variants[0]).toMatchObject({ rank: 1, estimate: 0.9, costPerOutput: { amount: 0.009 } });
});

test('previews and searches of content are gold: refused to a viewer, journalled, and gone after an erasure', async () => {
  const { run, results, cli, client, keyFor, orchestrator } = await open();
  const { runId } = await run(show.appContract('1', { skill: 10 }));
  const search = (text, by = results) => by.listSamples({ runId, search: text, searchContent: true });
  const preview = (by = results) => by.previewSamples({ runId, sampleIds: ['t7', 't3'] });
  const viewer = client(ResultService, await keyFor(['viewer']));
  const cell = () => viewer.listSamples({ runId, trials: { confusion: { expected: 'refund' } } });
  for (const read of [() => search('parcel', viewer), () => preview(viewer), cell])
    await expect(read()).rejects.toThrow('PERMISSION_DENIED');
  expect(idsOf(await viewer.listSamples({ runId, search: 'parcel' }))).toEqual([]);
  expect(await goldReads(orchestrator.store)).toEqual([]);

  // The second is answered from memory, and is a read all the same.
  for (const _ of [1, 2]) expect(idsOf(await search('1007 WAS "lost". please'))).toEqual(['t7']);
  expect((await search('shipping')).matchCount).toBe(13);
  expect((await preview()).previews).toMatchObject([
    { input: expect.stringMatching(/^n: 7, text: My parcel number 1007/), outputs: [{ text: 'shipping' }] },
    { sampleId: 't3', outputs: [{ variantId: 'app', text: 'refund' }] },
  ]);
  expect((await goldReads(orchestrator.store)).map(({ purpose }) => purpose).join()).toBe(
    'search,search,search,preview',
  );
  expect(await cli('samples', runId, '--gold', '--search', 'number 1007')).toMatch(
    /^1 sample .*\nt7 +100.0%\n {2}Input: n: 7, .*\n {2}app: shipping$/s,
  );

  await client(AdminService).eraseGold({ runId });
  for (const read of [() => search('shipping'), preview]) await expect(read()).rejects.toThrow('GOLD_ERASED');
});

test('a search stops once its client has gone, and leaves no half answer for the next', async () => {
  const { run, results, orchestrator } = await open();
  const { runId } = await run(show.modelsContract(10));
  const result = await openResult(orchestrator.store, { tenant: 'default', runId });
  const search = createContentSearch(orchestrator.store, result, 'tester', AbortSignal.abort('gone'));
  await expect(search.findText('parcel')).rejects.toBe('gone');
  await expect(search.findCell('intent.accuracy', { expected: 'refund' })).rejects.toBe('gone');
  expect((await results.listSamples({ runId, search: 'parcel', searchContent: true })).matchCount).toBe(10);
});

test("a race's course ends at the report's numbers, and a dropped variant's later trials are not counted", async () => {
  const { run, results, cli } = await open();
  const whole = await run({ ...show.raceContract(80), version: '0', decision: undefined });
  const { runId, report } = await run(show.raceContract(80), { reuse: { runId: whole.runId } });
  const { entrants } = await results.getRace({ runId });
  for (const [at, { metrics }] of report.variants.entries())
    expect(entrants[at].points.at(-1).mean).toBeCloseTo(metrics.correct.mean, 12);
  expect(entrants[3].droppedAfter).toBe(report.bundles.execution.sequential.droppedAfter.tiny);
  expect((await results.getRace({ runId: whole.runId })).entrants).toEqual([]);

  const { samples } = await results.listSamples({ runId, pageSize: 100 });
  const { sampleId } = samples.find(
    ({ scores }) => scores[1].status === 'scored' && scores[3].status === 'not-counted',
  );
  const text = await cli('sample', runId, sampleId);
  expect(text).toMatch(/\ntiny: .*\n {2}Not counted: the variant had lost the race/);
  expect(text).not.toMatch(new RegExp(`${MODELS[1]}: .*\\n {2}Not counted`));
});

test('a comparison counts and lists what newly failed', async () => {
  const { run, results, cli } = await open();
  await run(show.appContract('1', { skill: 10 }), { runId: 'a' });
  await run(show.appContract('2', { skill: 10, failsAt: 5 }), { runId: 'b' });
  const text = await cli('compare', 'a', 'b');
  expect(text).toContain('0 scores regressed and 0 improved. 8 that A scored failed in B.');
  expect(text).toMatch(/\nt35 +app +100.0% +output-truncated +failed/);
  expect(text).toContain('variant app: executor.config.failsAt was not set, and is now 5');
  const back = await results.compareRuns({ leftRunId: 'b', rightRunId: 'a' });
  expect(back).toMatchObject({ flips: [], differences: [{ failedSamples: 0, recoveredSamples: 8 }] });
});

test('a history shows the criterion that blocked a family', async () => {
  const { run, cli } = await open();
  const members = ['kept', 'lost'].map((metricId) => ({
    analysisId: metricId,
    treatmentVariantId: 'new',
    metricId,
  }));
  const criteria = [
    { analysisId: 'kept', minimumEffect: -1 },
    { analysisId: 'lost', minimumEffect: 0 },
  ];
  await run(
    show.appContract(
      '1',
      {},
      {
        variants: [show.variantOf('old', { skill: 9 }), show.variantOf('new', { skill: 2 })],
        evaluators: members.map(({ metricId }) => ({
          evaluatorKind: 'exact-match',
          evaluatorId: metricId,
          metricId,
        })),
        analyses: [{ analysisKind: 'comparison-family', analysisId: 'family', members }],
        decision: { decisionKind: 'comparison-family', analysisId: 'family', criteria },
      },
    ),
  );
  expect(await cli('history', 'app')).toMatch(
    /Version +lost +95% interval +Verdict\n.* -70.0 points .* BLOCK$/,
  );
});
