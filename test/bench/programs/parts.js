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
  JSON.stringify({
    scores: metricIds.map((metricId) => ({
      metricId,
      score: metricId.startsWith('pass') ? 'pass' : 4,
      reason: 'fixed',
    })),
  });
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
  defineExecutor({
    registryId: 'executor:brief',
    version: '1',
    capabilities,
    execute: () => ({ output: 'alpha' }),
  }),
  defineExecutor({
    registryId: 'executor:ranker',
    version: '1',
    capabilities,
    execute: () => ({ output: [20, 1, 2, 3, 4, 5, 6, 7, 8, 21] }),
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
    invoke: ({ promptId, metricIds }) => ({
      output: promptId === 'pairwise' ? '{"reason":"fixed","winner":"first"}' : verdict(metricIds),
    }),
  }),
];

const events = (...all) => all.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');

/** What a model API would answer: whole, or streamed to Codex or to dsh. The model "judge" gives a verdict. */
function modelReply({ model, stream, messages }) {
  const text = model === 'judge' ? verdict(['good']) : 'alpha omega';
  const item = { type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] };
  const choices = [{ message: { role: 'assistant', content: text }, finish_reason: 'stop' }];
  if (!stream) return JSON.stringify(messages ? { choices } : { status: 'completed', output: [item] });
  if (messages)
    return `${events({ choices: [{ delta: { content: text }, finish_reason: 'stop' }] })}data: [DONE]\n\n`;
  const usage = { input_tokens: 5, output_tokens: 2, total_tokens: 7 };
  return events(
    { type: 'response.output_item.done', item },
    { type: 'response.completed', response: { id: 'r', usage } },
  );
}

if (process.argv[1] === import.meta.filename) {
  const urls = await Promise.all(parts.map(async (part) => (await serve(part, { port: 0 })).url));
  const model = createServer(async (request, response) => {
    const body = await json(request).catch(() => ({}));
    response.setHeader('content-type', body.stream ? 'text/event-stream' : 'application/json');
    response.end(modelReply(body));
  });
  model.listen(0, '127.0.0.1', () =>
    console.log(JSON.stringify({ urls, modelUrl: `http://127.0.0.1:${model.address().port}` })),
  );
}
