// What the runs in test/stored measure, and how a store is written there.
import { isUtf8 } from 'node:buffer';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Store } from '../orchestrator/store/store.js';
import { AUDIT_STREAM, BLOB_STREAM, EVIDENCE_STREAM } from '../orchestrator/store/subjects.js';
import { defineEvaluator, defineExecutor } from '../services/sdk/sdk.entry.js';

/** `old` writes every other sum with a full stop, and `new` fails on the last. */
export const adder = defineExecutor<number, { style: string }>({
  registryId: 'executor:adder',
  version: '1',
  capabilities: { maxInFlight: 4 },
  execute({ input, config: { style } }) {
    if (style === 'new' && input === 5) return { failure: { code: 'refused' } };
    return { output: `${input + input}${style === 'old' && input % 2 ? '.' : ''}` };
  },
});
export const length = defineEvaluator<{ answer: string }>({
  registryId: 'evaluator:length',
  version: '1',
  metrics: [{ metricId: 'length', valueType: 'numeric', direction: 'lower-is-better' }],
  bindings: [{ bindingId: 'answer', sourceKind: 'output', pointer: '' }],
  evaluate: ({ bindings }) => ({ results: [{ metricId: 'length', value: bindings.answer.length }] }),
});
export const contract = {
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

/** The same for the library. */
export const declaration = {
  dataset: {
    datasetId: 'triples',
    samples: [0, 1, 2].map((input) => ({ sampleId: `t${input}`, input, expected: 'saved-gold' })),
  },
  variants: [{ variantId: 'old', execution: { executor: adder, config: { style: 'old' } } }],
  evaluators: [{ evaluatorKind: 'custom' as const, evaluatorId: 'length', implementation: length }],
};

/** Of the buckets, only those that are named: a view is not part of the format. */
export async function dumpStore(store: Store, directory: string, buckets: string[] = []): Promise<void> {
  let dump = '';
  for (const stream of [
    BLOB_STREAM,
    EVIDENCE_STREAM,
    AUDIT_STREAM,
    ...buckets.map((name) => `KV_evalmesh_${name}`),
  ]) {
    for await (const { sequence, subject, bytes } of store.broker.scan({ stream, subject: '>' })) {
      const content = isUtf8(bytes) ? { text: bytes.toString() } : { base64: bytes.toString('base64') };
      dump += `${JSON.stringify({ stream, sequence, subject, ...content })}\n`;
    }
  }
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, 'messages.jsonl'), dump);
  cpSync(join(store.keys.directory, 'key-1.json'), join(directory, 'throwaway-key.json'));
}
