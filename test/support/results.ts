import { ResultService } from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import { defineEvaluator } from '../../services/sdk/sdk.entry.js';
import { contractOf, localApi, served, solver } from './runs.js';

/** Each sample's input says what each variant answers: a value, one for each trial, or `{ fail: code }`. */
export const scripted = () =>
  solver({
    execute({ input, config, trialIndex }) {
      const given = input[config.reads];
      const answer = Array.isArray(given) ? given[trialIndex] : given;
      return answer?.fail
        ? { failure: { code: answer.fail, message: 'secret message' } }
        : { output: answer };
    },
  }).executor;

/** The output is the cost, and the note quotes it. */
export const costing = defineEvaluator({
  registryId: 'evaluator:costing',
  version: '1',
  capabilities: { maxInFlight: 16 },
  metrics: [
    { metricId: 'cost', valueType: 'numeric', direction: 'lower-is-better', scale: { min: -10, max: 10 } },
    { metricId: 'note', valueType: 'text' },
  ],
  bindings: [{ bindingId: 'output', sourceKind: 'output', pointer: '' }],
  evaluate: ({ bindings: { output } }) => ({
    results: [
      { metricId: 'cost', value: output, evidence: { value: 'secret evidence' } },
      { metricId: 'note', value: `secret note on ${output}` },
    ],
  }),
});

export const COSTED = {
  evaluators: [
    {
      evaluatorKind: 'custom',
      evaluatorId: 'costing',
      implementation: { registryId: 'evaluator:costing', version: '1' },
    },
  ],
  decision: { decisionKind: 'analysis', analysisId: 'cost:new-vs-old' },
};

export const variantOf = (variantId, reads = variantId) => ({
  variantId,
  executor: { registryId: 'executor:solver', version: '1', config: { reads } },
});

/** `inputs` are by sample id, and every expected answer is "secret gold". */
export function scriptedContract(inputs, overrides = {}) {
  const samples = Object.entries(inputs).map(([sampleId, input]) => ({
    sampleId,
    input,
    expected: 'secret gold',
  }));
  return contractOf(0, {
    dataset: { datasetId: 'script', version: '1', samples },
    variants: [variantOf('old'), variantOf('new')],
    ...overrides,
  });
}

export async function resultsApi(executor = scripted()) {
  const api = await localApi([(await served([executor, costing])).url]);
  return { ...api, results: api.client(ResultService) };
}

export async function exported(results, request) {
  let whole = '';
  for await (const { text } of results.exportRun(request)) whole += text;
  return whole;
}

export async function goldReads(store, tenant = 'default') {
  const reads = [];
  for await (const { eventKind, data } of store.access(tenant).events())
    if (eventKind === 'gold.read') reads.push(data);
  return reads;
}
