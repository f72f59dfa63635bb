import fc from 'fast-check';
import { expect, it } from 'vitest';
import { callWith, standIn } from '../../test/support/stand-in.js';
import { createHttpExecutor } from './executor.js';

const SSE = 'text/event-stream; charset=utf-8';
const DONE = 'data: [DONE]\n\n';
const frames = (...events) =>
  events.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('');
const chunk = (content, finish_reason = null) => ({ choices: [{ delta: { content }, finish_reason }] });
const chat = { output: '/choices/0/delta/content' };
const t = { output: '/t' };

/** An endpoint that answers with the text that it is sent. */
async function start(options, type = SSE) {
  const { url } = await standIn(({ body }) => ({ headers: { 'content-type': type }, body }));
  const executor = createHttpExecutor({ endpoint: url, responseFormat: 'text', ...options });
  return (input) => executor.execute(callWith({ input }));
}

it.each([
  ['a secret', {}, `: hello\n\n${frames('a', ' sec', 'ret')}${DONE}`],
  ['a\nb', {}, 'data:a\r\ndata: b\r\n\r\nevent: ping\r\ndata: 1\r\n\r\nevent: done\r\ndata: bye\r\n\r\n'],
  ['a\nb', {}, frames('"a\\n"', '"b"') + DONE],
  ['12', {}, frames('1', '2') + DONE, 'text/plain'],
  ['data: 5', {}, 'data: 5', 'text/plain'],
  ['11', chat, frames(chunk(null), chunk('1'), chunk('1', 'stop'))],
  ['ab', { ...t, responseFormat: 'json' }, `${frames({ t: 'a' }, { other: 1 }, { t: 'b' })}data: [DONE]`],
  ['ab', t, frames({ t: 'a' }, { t: 'b' }, { type: 'done', t: 'ab' })],
  ['ab', t, '{"t":"a","done":false}\n{"t":"b","done":true}\n', 'application/x-ndjson'],
  ['a', t, frames({ t: 'a' }, { messageStop: { stopReason: 'end_turn' } })],
  ['ab', { streamEnd: false }, frames('a', 'b')],
  ['ab', { streamEnd: '<END>' }, frames('a', 'b', '<END>')],
  ['b', { ...t, streamEvent: 'token' }, frames({ type: 'status', t: 'a' }, { type: 'token', t: 'b' }) + DONE],
  ['ab', t, '{"t":"a"}\n{"t":"b"}\n{"done":true}\n', 'application/json'],
  ['}{b', t, '{"t":"}{"}{"t":"b","done":true}', 'text/plain'],
  ['11', {}, 'f:{"messageId":"m"}\ng:"hm"\n0:"1"\n0:"1"\nd:{"finishReason":"stop"}\n', 'text/plain'],
  ['ab', { ...t, streamText: 'last' }, frames({ t: 'a' }, { t: 'b' }, { t: 'ab' }) + DONE],
  ['aab', { ...t, streamText: 'pieces' }, frames({ t: 'a' }, { t: 'ab' }) + DONE],
  ['{"t":1}\n{"t":2}', { responseFormat: 'raw' }, '{"t":1}\n{"t":2}', 'text/plain'],
  ['{"t":1}\nis the JSON', {}, '{"t":1}\nis the JSON', 'text/plain'],
  ['0: none\n1: one\n', {}, '0: none\n1: one\n', 'text/plain'],
])('joins %j (%#)', async (output, options, body, type) => {
  expect(await (await start(options, type))(body)).toEqual({ output });
});

it.each([
  ['response-incomplete', {}, frames('a', 'b')],
  ['response-incomplete', { streamEnd: false }, `${frames('a')}data: b`],
  ['response-incomplete', chat, frames(chunk('a', 'stop'), chunk('b'))],
  ['response-incomplete', chat, frames(chunk('a', 'abort')) + DONE],
  ['output-truncated', chat, frames(chunk('a'), chunk('', 'length')) + DONE],
  ['response-failed', {}, `${frames('a')}event: error\ndata: down\n\n${DONE}`],
  ['response-failed', t, frames({ t: 'a' }, { error: { message: 'down' } }) + DONE],
  ['response-invalid', {}, frames({ t: 'sec' }, { t: 'ret' }) + DONE],
  ['response-invalid', t, frames({ t: 'a' }, '{"t": "b') + DONE],
  ['response-invalid', t, frames({ t: 'a' }, { t: { text: 'b' } }) + DONE],
  ['response-invalid', t, frames({ type: 'status', t: 'a' }, { type: 'token', t: 'b' }) + DONE],
  ['response-invalid', t, frames({ t: 'a' }, { t: 'ab' }, { t: 'abc' }) + DONE],
  ['output-missing', t, frames({ text: 'a' }) + DONE],
  ['response-invalid', t, frames({ t: 'a' }, { t: 'ab' }) + DONE],
  ['response-invalid', t, frames({ t: ' a' }, { t: 'b' }, { t: 'ab' }) + DONE],
  ['response-invalid', chat, frames(chunk('The whole'), chunk(' answer'), chunk('The whole answer', 'stop'))],
  ['response-invalid', {}, frames('a\nb', 'c') + DONE],
  ['response-invalid', {}, '{"t":"sec"}\n{"t":"ret"}\n{"done":true}\n', 'application/json'],
  ['response-incomplete', {}, 'data: sec\ndata: ret\n', 'text/plain'],
  ['response-incomplete', {}, '0:"a"\n0:"b"\n', 'text/plain'],
  ['response-failed', {}, '0:"a"\n3:"down"\nd:{"finishReason":"stop"}\n', 'text/plain'],
  ['output-truncated', {}, '0:"a"\nd:{"finishReason":"length"}\n', 'text/plain'],
  ['output-truncated', { reasoning: 'remove' }, frames('<thi', 'nk>hm') + DONE],
  ['response-invalid', {}, frames('<thi', 'nk>hm</think>a') + DONE],
])('fails with %s (%#)', async (code, options, body, type) => {
  expect((await (await start(options, type))(body)).failure?.code).toBe(code);
});

it('takes the last token counts and trace that the events give', async () => {
  const execute = await start({ ...t, trace: '/steps', usage: { inputTokens: '/in', outputTokens: '/out' } });
  expect(await execute(frames({ t: 'a', in: 5, out: 1 }, { out: 2, steps: [1] }) + DONE)).toEqual({
    output: 'a',
    usage: { inputTokens: 5, outputTokens: 2 },
    trace: [1],
  });
});

it('gives the whole answer or fails, wherever the stream is cut', async () => {
  const execute = await start({ ...t, streamText: 'pieces' });
  const pieces = fc.array(fc.constantFrom('a', ' ', '\n\n', 'data: [DONE]', '字', '"'), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(pieces, fc.nat(), async (texts, cut) => {
      const body = `${frames(...texts.map((text) => ({ t: text })))}data: [DONE]`;
      expect(await execute(body)).toEqual({ output: texts.join('') });
      expect((await execute(body.slice(0, cut % body.length))).failure).toBeDefined();
    }),
    { seed: 1, numRuns: 60 },
  );
});

it('sets apart the parts that are marked as thoughts, unless they are to be kept', async () => {
  const event = (...parts) => ({ candidates: [{ content: { parts } }] });
  const thought = (text) => ({ text, thought: true });
  const body = frames(event(thought('H')), event(thought('m'), { text: 'Li' }), event({ text: 'ma' })) + DONE;
  const output = '/candidates/0/content/parts/0/text';
  expect(await (await start({ output }))(body)).toEqual({ output: 'Lima', trace: { reasoning: 'Hm' } });
  const kept = frames({ t: 'Hm ', thought: true }, { t: 'Lima' }) + DONE;
  expect((await (await start(t))(kept)).output).toBe('Lima');
  expect((await (await start({ ...t, reasoning: 'keep' }))(kept)).output).toBe('Hm Lima');
});

it.each([
  ['output-truncated', [{ finish_reason: 'length' }, { title: { finish_reason: 'stop' } }, { done: true }]],
  [
    'content-filtered',
    [{ finish_reason: 'content_filter' }, { title: { finish_reason: 'stop' } }, { done: true }],
  ],
  ['response-incomplete', [{ step: { finish_reason: 'stop' } }]],
])('the normal end of another step does not hide %s', async (code, ending) => {
  const { failure } = await (await start(t))(frames({ t: 'a' }, ...ending));
  expect(failure.code).toBe(code);
});
