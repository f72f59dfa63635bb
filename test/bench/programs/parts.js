// A service of each kind that answers at once. Run by itself, it serves them all, and a stand-in for a model API.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { defineEvaluator, defineExecutor, defineJudge, serve } from 'evalmesh/sdk';

const capabilities = { maxInFlight: 256 };
const trace = {
  schemaVersion: 'omk.source-neutral-trace/v2',
  turns: [],
  toolCalls: [{ tool: 'Read', input: {}, output: 'alpha', success: true }],
  numTurns: 1,
  fullNumTurns: 1,
  numSubAgents: 0,
};
const verdict = (metricIds) =>
  JSON.stringify({ scores: metricIds.map((metricId) => ({ metricId, score: 4, reason: 'fixed' })) });
const execute = ({ input }) => ({ output: JSON.stringify({ text: input }), trace });

export const parts = [
  defineExecutor({
    registryId: 'executor:echo',
    version: '1',
    capabilities: { ...capabilities, trace: 'required' },
    execute,
  }),
  defineExecutor({
    registryId: 'executor:session',
    version: '1',
    capabilities: { ...capabilities, protocol: 'session' },
    openSession: () => ({ execute, close() {} }),
  }),
  defineEvaluator({
    registryId: 'evaluator:length',
    version: '1',
    capabilities,
    metrics: [{ metricId: 'length', valueType: 'numeric', direction: 'lower-is-better' }],
    evaluate: ({ bindings }) => ({ results: [{ metricId: 'length', value: bindings.output.length }] }),
  }),
  defineJudge({
    registryId: 'judge:fixed',
    version: '1',
    capabilities,
    invoke: ({ metricIds }) => ({ output: verdict(metricIds) }),
  }),
];

if (process.argv[1] === import.meta.filename) {
  const urls = await Promise.all(parts.map(async (part) => (await serve(part, { port: 0 })).url));
  const reply = JSON.stringify({
    status: 'completed',
    output: [{ type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'alpha omega' }] }],
  });
  const model = createServer((request, response) => json(request).then(() => response.end(reply)));
  model.listen(0, '127.0.0.1', () =>
    console.log(JSON.stringify({ urls, modelUrl: `http://127.0.0.1:${model.address().port}` })),
  );
}
