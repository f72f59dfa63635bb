export const samplesOf = (count) =>
  Array.from({ length: count }, (_, index) => ({ sampleId: `s${index}`, input: index, expected: 'yes' }));

/** An in-process executor that remembers its calls. `execute` may return nothing, to get the usual answer. */
export function executorOf(execute = (_call): unknown => undefined, overrides = {}) {
  const calls = [];
  return {
    registryId: 'executor:solver',
    version: '1',
    capabilities: { maxInFlight: 64 },
    calls,
    async execute(call) {
      calls.push(call);
      return (await execute(call)) ?? { output: call.input % 10 < call.config.skill ? 'yes' : 'no' };
    },
    ...overrides,
  };
}

/** `new` is right 8 times in 10, and `old` 3 times. */
export function declarationOf(sampleCount, overrides = {}, executor = executorOf()) {
  const variant = (variantId, skill) => ({ variantId, execution: { executor, config: { skill } } });
  return {
    dataset: { datasetId: 'numbers', samples: samplesOf(sampleCount) },
    variants: [variant('old', 3), variant('new', 8)],
    evaluators: [{ evaluatorKind: 'exact-match' }],
    decision: { decisionKind: 'analysis', analysisId: 'correct:new-vs-old' },
    ...overrides,
  };
}

/** A custom evaluator with one metric, `score`, which decides if it has a scale. */
export function scoring(result, metric = {}) {
  const implementation = {
    registryId: 'evaluator:score',
    version: '1',
    capabilities: { maxInFlight: 64 },
    metrics: [{ metricId: 'score', valueType: 'numeric', direction: 'higher-is-better', ...metric }],
    bindings: [
      { bindingId: 'input', sourceKind: 'input', pointer: '' },
      { bindingId: 'output', sourceKind: 'output', pointer: '' },
    ],
    async evaluate(call) {
      const value = await result(call);
      return value?.failure
        ? value
        : { results: [{ metricId: 'score', ...(typeof value === 'object' ? value : { value }) }] };
    },
  };
  return {
    evaluators: [{ evaluatorKind: 'custom', evaluatorId: 'score', implementation }],
    decision: metric.scale && { decisionKind: 'analysis', analysisId: 'score:new-vs-old' },
  };
}

export const untilAborted = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', reject));

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}
