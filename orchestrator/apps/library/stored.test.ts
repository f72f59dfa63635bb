import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { collect, declarationOf, executorOf } from '../../../test/support/declarations.js';
import { writeFiles } from '../../../test/support/files.js';
import { Keyring } from '../../store/keyring.js';
import {
  evaluate,
  executeEvaluation,
  loadEvaluationResult,
  loadExecutedEvaluation,
  openResultStore,
  prepareEvaluation,
  rescore,
  saveEvaluationResult,
  saveExecutedEvaluation,
  scoreExecutedEvaluation,
} from './core.entry.js';

const prepared = await prepareEvaluation(declarationOf(50));
const result = await prepared.run();

function memoryStore() {
  const contents = new Map();
  const put = (content) =>
    contents.set(content.digest, content) && { digest: content.digest, mediaType: content.mediaType };
  return { contents, store: { put }, resolver: { resolve: ({ digest }) => contents.get(digest) } };
}

const vouchingFor = (verifiedProvenanceBundleDigests, overrides = {}) => ({
  verifierId: 'test',
  verify: ({ reference: { digest } }) => ({
    verifiedResultDigest: digest,
    verifiedExecutedDigest: digest,
    attestationDigest: digest,
    verifiedProvenanceBundleDigests,
    ...overrides,
  }),
});

test('a result saved by one process is loaded and re-scored by another, after a key rotation', async () => {
  const dataDir = writeFiles();
  const script = `
    import { evaluate, openResultStore, saveEvaluationResult } from 'evalmesh/core';
    import { declarationOf } from './test/support/declarations.ts';
    const { store, close } = await openResultStore({ dataDir: ${JSON.stringify(dataDir)} });
    console.log(JSON.stringify(await saveEvaluationResult({ result: await evaluate(declarationOf(50)), store })));
    await close();`;
  const reference = JSON.parse(
    execFileSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]).toString(),
  );
  new Keyring(join(dataDir, 'keys')).rotate();

  const opened = await openResultStore({ dataDir });
  onTestFinished(opened.close);
  const loaded = await loadEvaluationResult({ prepared, reference, ...opened });
  const executor = executorOf();
  const again = await rescore(declarationOf(50, {}, executor), loaded);
  expect([loaded.decision.verdict, again.analysisResults, executor.calls]).toEqual([
    'PROGRESS',
    result.analysisResults,
    [],
  ]);

  const stranger = await openResultStore({ dataDir, keysDir: writeFiles() });
  onTestFinished(stranger.close);
  await expect(
    loadEvaluationResult({ prepared, reference, ...opened, verifier: stranger.verifier }),
  ).rejects.toMatchObject({
    code: 'EVAL_RUNTIME_RESULT_VERIFICATION_FAILED',
  });
});

test.each([
  ['PLAN_MISMATCH', async () => ({ prepared: await prepareEvaluation(declarationOf(51)) })],
  ['REFERENCE_INVALID', ({ reference }) => ({ reference: { ...reference, mediaType: 'text/plain' } })],
  ['RESOLVE_FAILED', () => ({ resolver: { resolve: () => Promise.reject(new Error('gold')) } })],
  ['CONTENT_INVALID', ({ contents }) => void [...contents.values()][0].value.pop()],
  [
    'CONTENT_INVALID',
    ({ contents, reference }) =>
      void Object.assign(contents.get(reference.digest), { classification: 'public' }),
  ],
  ['VERIFICATION_FAILED', () => ({ verifier: vouchingFor([], { verifiedResultDigest: 'another' }) })],
  ['VERIFICATION_FAILED', () => ({ verifier: vouchingFor(['twice', 'twice']) })],
])('%s closes the load whole (%#)', async (code, spoil) => {
  const memory = memoryStore();
  const options = {
    ...memory,
    prepared,
    verifier: vouchingFor(Object.values(result.report.bundleDigests)),
    reference: await saveEvaluationResult({ result, ...memory }),
  };
  expect(await collect((await loadEvaluationResult(options)).records('evaluation'))).toHaveLength(100);
  await expect(loadEvaluationResult({ ...options, ...(await spoil(options)) })).rejects.toMatchObject({
    code: `EVAL_RUNTIME_RESULT_${code}`,
    message: expect.not.stringContaining('gold'),
  });
});

test('a copy is not saved, and neither is anything to a store that misdescribes it', async () => {
  await expect(saveEvaluationResult({ result: { ...result }, ...memoryStore() })).rejects.toMatchObject({
    code: 'EVAL_RUNTIME_RESULT_NOT_CANONICAL',
  });
  const store = { put: ({ digest, mediaType }) => ({ digest, mediaType, size: 1 }) };
  await expect(saveEvaluationResult({ result, store })).rejects.toMatchObject({
    code: 'EVAL_RUNTIME_RESULT_STORE_FAILED',
  });
});

test('a checksum alone gives unknown provenance and no verdict, on every later reuse too', async () => {
  const memory = memoryStore();
  const executed = await executeEvaluation(declarationOf(50, { evaluators: undefined, decision: undefined }));
  const reference = await saveExecutedEvaluation({ executed, ...memory });
  const scoredUnder = async (verifier) =>
    scoreExecutedEvaluation(
      declarationOf(50),
      await loadExecutedEvaluation({ reference, verifier, ...memory }),
    );
  expect((await scoredUnder(vouchingFor([executed.bundle.bundleDigest]))).decision.verdict).toBe('PROGRESS');

  const doubtful = await scoredUnder(vouchingFor([]));
  const loaded = await loadEvaluationResult({
    prepared,
    verifier: vouchingFor([]),
    ...memory,
    reference: await saveEvaluationResult({ result: await evaluate(declarationOf(50)), ...memory }),
  });
  for (const { report } of [doubtful, loaded, await rescore(declarationOf(50), doubtful)]) {
    expect([report.provenance.trust, report.decision.reasonCodes]).toEqual([
      'unknown',
      ['decision-execution-provenance-indeterminate'],
    ]);
  }
});
