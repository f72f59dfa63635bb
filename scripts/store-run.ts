// Makes the stored run of the current format, which test/stored.test.ts must be able to read for ever after.
// Usage: tsx scripts/store-run.ts test/stored/v1
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createClient } from '@connectrpc/connect';
import { openLocalApi } from '../orchestrator/apps/server/local.js';
import { openStore } from '../orchestrator/store/store.js';
import { AUDIT_STREAM, BLOB_STREAM, EVIDENCE_STREAM } from '../orchestrator/store/subjects.js';
import { RunService } from '../proto/gen/evalmesh/v1/run_service_pb.js';
import { defineEvaluator, defineExecutor, serve } from '../services/sdk/sdk.entry.js';

const directory = process.argv[2];
if (!directory) throw new Error('name the directory to write, such as test/stored/v1');

/** `old` writes every other sum with a full stop, and `new` fails on the last. */
const adder = defineExecutor<number, { style: string }>({
  registryId: 'executor:adder',
  version: '1',
  capabilities: { maxInFlight: 4 },
  execute({ input, config: { style } }) {
    if (style === 'new' && input === 5) return { failure: { code: 'refused' } };
    return { output: `${input + input}${style === 'old' && input % 2 ? '.' : ''}` };
  },
});
const length = defineEvaluator<{ answer: string }>({
  registryId: 'evaluator:length',
  version: '1',
  metrics: [{ metricId: 'length', valueType: 'numeric', direction: 'lower-is-better' }],
  bindings: [{ bindingId: 'answer', sourceKind: 'output', pointer: '' }],
  evaluate: ({ bindings }) => ({ results: [{ metricId: 'length', value: bindings.answer.length }] }),
});
const contract = {
  schemaVersion: 'evalmesh.contract/v1',
  contractId: 'sums',
  version: '1',
  dataset: {
    datasetId: 'doubles',
    version: '1',
    samples: [0, 1, 2, 3, 4, 5].map((input) => ({ sampleId: `s${input}`, input, expected: `${2 * input}` })),
  },
  variants: ['old', 'new'].map((style) => ({
    variantId: style,
    executor: { registryId: 'executor:adder', version: '1', config: { style } },
  })),
  evaluators: [
    { evaluatorKind: 'exact-match' },
    {
      evaluatorKind: 'custom',
      evaluatorId: 'length',
      implementation: { registryId: 'evaluator:length', version: '1' },
    },
  ],
  decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old' },
};

const dataDir = mkdtempSync(join(tmpdir(), 'evalmesh-stored-'));
const services = await serve([adder, length], { port: 0, quiet: true });
const store = await openStore({ dataDir });
const api = await openLocalApi(store, [services.url]);
try {
  const runs = createClient(RunService, api.transport);
  await runs.submitRun({ runId: 'stored', contractJson: JSON.stringify(contract) });
  for await (const _ of runs.watchRun({ runId: 'stored' }));

  // Views are left out: they are not part of the format.
  let dump = '';
  for (const stream of [BLOB_STREAM, EVIDENCE_STREAM, AUDIT_STREAM]) {
    for await (const { sequence, subject, bytes } of store.broker.scan({ stream, subject: '>' }))
      dump += `${JSON.stringify({ stream, sequence, subject, text: bytes.toString() })}\n`;
  }
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, 'messages.jsonl'), dump);
  cpSync(join(store.keys.directory, 'key-1.json'), join(directory, 'throwaway-key.json'));
} finally {
  await Promise.all([api.close(), services.close()]);
  rmSync(dataDir, { recursive: true, force: true });
}
