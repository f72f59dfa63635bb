import { join } from 'node:path';
import { createClient } from '@connectrpc/connect';
import { compressionGzip, createConnectTransport, createGrpcTransport } from '@connectrpc/connect-node';
import { execaNode } from 'execa';
import { expect, it } from 'vitest';
import { EvaluatorService } from '../../proto/gen/evalmesh/v1/evaluator_service_pb.js';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { inPackage } from '../support/cluster.js';
import { writeFiles } from '../support/files.js';
import { testReplica } from '../support/replica.js';
import { seal } from '../support/scorers.js';
import { attach, callOf, ECHO, startGrpc, startPlain } from '../support/services.js';

const listOf = (length) => `[${'{},'.repeat(length - 1)}{}]`;
/** 30 MB. */
const HUGE = listOf(10_000_000);

const contractOf = (dataset) => ({
  schemaVersion: 'evalmesh.contract/v1',
  contractId: 'c',
  version: '1',
  dataset: { datasetId: 'd', version: '1', ...dataset },
  variants: [{ variantId: 'v', executor: ECHO }],
  evaluators: [{ evaluatorKind: 'exact-match' }],
});

/** With a heap that could not hold `HUGE` once it is parsed. */
function runInSmallHeap(files, service) {
  const cwd = writeFiles(files);
  const args = ['run', join(cwd, 'contract.json'), '--service', service.url, '--json'];
  return execaNode(inPackage('dist/evalmesh.js'), args, {
    cwd,
    nodeOptions: ['--max-old-space-size=400'],
    reject: false,
  });
}

it('a run scores an output at the limit, and fails the call of one past it', async () => {
  const outputs = [HUGE, listOf(999_999), '"yes"'];
  const service = await startPlain(({ inputJson }) => ({ outputJson: outputs[inputJson] }));
  const samples = outputs.map((_, input) => ({ sampleId: `s${input}`, input, expected: 'yes' }));
  const { stdout, stderr } = await runInSmallHeap({ 'contract.json': contractOf({ samples }) }, service);
  expect(stdout, stderr).toContain('reply-too-large');
  expect(JSON.parse(stdout).coverage.execution).toMatchObject({ failed: 1, succeeded: 2 });
});

it('a dataset with too many values in one piece is refused by name', async () => {
  const service = await startPlain(() => ({}));
  const files = {
    'a.jsonl': `{"input":1}\n{"input":${HUGE}}\n`,
    'a.json': `[{"input":${HUGE}}]`,
    'a.yaml': `- input: ${listOf(5_000_000)}`,
    'a.csv': `input,expected\n1,2\n1${','.repeat(20_000_000)}\n`,
  };
  const places = {
    'a.jsonl': ':2: holds over 1,',
    'a.json': ':1: holds over 5,',
    'a.yaml': ': holds over 1,',
    'a.csv': ':3: holds over 1,',
  };
  for (const [file, content] of Object.entries(files)) {
    const { exitCode, stdout, stderr } = await runInSmallHeap(
      { 'contract.json': contractOf({ file }), [file]: content },
      service,
    );
    expect([exitCode, stdout + stderr]).toEqual([
      2,
      expect.stringContaining(`${file}${places[file]}000,000 values`),
    ]);
  }
});

it('values count wherever in a reply they are', async () => {
  const half = listOf(600_000);
  const replies = [
    (response) => response.end(`{"outputJson":"1","more":${HUGE}}`),
    () => ({ outputJson: half, traceJson: half }),
  ];
  const { executor } = await attach([
    await startPlain(({ inputJson }, response) => replies[inputJson](response)),
  ]);
  for (const input of replies.keys())
    expect((await executor.execute(callOf(input))).failure).toMatchObject({ code: 'reply-too-large' });

  const metrics = [{ metricId: 'm', valueType: 'boolean', direction: 'higher-is-better' }];
  const evaluate = () => ({ results: Array(400_000).fill({ metricId: 'm', valueJson: 'true' }) });
  const server = await startGrpc((router) =>
    router.service(EvaluatorService, { describe: () => ({ ...ECHO, metrics }), evaluate }),
  );
  const evaluator = (await attach([server])).resolve('evaluator', ECHO, []);
  expect((await evaluator.evaluate({ ...callOf(0), bindings: {} })).failure).toMatchObject({
    code: 'reply-too-large',
  });
});

it("the API refuses them in a request's JSON, in its Protobuf and in its contract, packed or not", async () => {
  const { url, apiKey, runs } = await testReplica();
  const headers = { authorization: `Bearer ${apiKey}` };
  const refusal = 'holds over 1,000,000 values';
  await expect(runs.planRun({ contractJson: HUGE })).rejects.toThrow(refusal);
  const request = { reuse: { fresh: Array(1_100_000).fill('') } };
  for (const transport of [
    createConnectTransport({ baseUrl: url, httpVersion: '1.1', useBinaryFormat: false }),
    createConnectTransport({ baseUrl: url, httpVersion: '1.1', sendCompression: compressionGzip }),
    createGrpcTransport({ baseUrl: url, sendCompression: compressionGzip }),
  ])
    await expect(createClient(RunService, transport).planRun(request, { headers })).rejects.toThrow(refusal);
});

it('a scorer that would parse such a text has failed, and gives no low score', async () => {
  const scoreWith = (spec) => seal(spec, [{ expected: [1] }]).score({ output: HUGE });
  const assertions = [{ type: 'json_valid' }];
  for (const spec of [
    { evaluatorKind: 'exact-match', parseOutput: 'json' },
    { evaluatorKind: 'criteria', assertions },
  ])
    expect(new Set(Object.values(await scoreWith(spec)))).toEqual(new Set(['failed: too-many-values']));
});
