// Scripted events, for what the real dsh is slow to be led into. See also test/agents.test.ts.
import { expect, it } from 'vitest';
import { createDialogue } from './dialogue.js';
import { ROOT_SESSION as ROOT } from './transcript.js';

const event = (sessionId, type, data) => ({
  method: 'session.event',
  params: { sessionId, event: { type, data } },
});
const status = (sessionId, status) => ({ method: 'session.status', params: { sessionId, status } });
const says = (session, text, usage) =>
  event(session, 'assistant/message', {
    message: {
      content: [
        { type: 'reasoning', text: 'Hmm' },
        { type: 'text', text },
      ],
    },
    usage,
  });
const ends = (session, reason) => [event(session, 'turn/end', { reason }), status(session, 'idle')];
const opening = [status(ROOT, 'idle'), { id: 'initialize', result: {} }, status(ROOT, 'running')];
const usage = { inputTokens: 3, outputTokens: 1, cacheReadTokens: 2 };

function talk(messages, outcome = 'completed') {
  const dialogue = createDialogue({}, 'task');
  const sent = [];
  for (const message of messages)
    dialogue.onLine(typeof message === 'string' ? message : JSON.stringify(message), {
      write: (line) => sent.push(JSON.parse(line).method),
    });
  return { sent, ...dialogue.toReply({ outcome, message: outcome, stderr: '' }) };
}

it('waits for sub-agents, and counts their calls and tokens', () => {
  const reply = talk([
    ...opening,
    says(ROOT, 'Delegating', usage),
    status('child', 'running'),
    ...ends(ROOT, { kind: 'completed' }),
    says('child', '', usage),
    event('child', 'tool/call', { callId: 'c', name: 'read', arguments: '{"file_path":"a"}' }),
    event('child', 'tool/result', {
      message: { content: [{ toolCallId: 'c', isError: true, content: [{ type: 'text', text: 'gone' }] }] },
    }),
    status(ROOT, 'running'),
    ...ends('child', { kind: 'blocked' }),
    says(ROOT, 'Answer', usage),
    ...ends(ROOT, { kind: 'completed' }),
  ]);
  expect(reply).toMatchObject({
    sent: ['session/prompt', 'shutdown'],
    output: 'Answer',
    failure: undefined,
    usage: { inputTokens: 15, outputTokens: 3, details: { cachedInputTokens: 6 } },
    trace: {
      numTurns: 2,
      fullNumTurns: 3,
      numSubAgents: 1,
      toolCalls: [{ tool: 'Read', input: { file_path: 'a' }, output: 'gone', success: false }],
    },
  });
});

it('reports no usage when a response lacks it', () => {
  expect(
    talk([...opening, says(ROOT, 'a', usage), says(ROOT, 'b'), ...ends(ROOT, { kind: 'completed' })]).usage,
  ).toBeUndefined();
});

const finished = (...messages) => talk([...opening, ...messages, ...ends(ROOT, { kind: 'completed' })]);

it.each([1.5, '7', { toString: 1 }, undefined])('reports no usage for a count of %j', (outputTokens) =>
  expect(finished(says(ROOT, 'a', { ...usage, outputTokens })).usage).toBeUndefined(),
);

it('takes nothing but text for an answer', () =>
  expect(finished(says(ROOT, {})).failure.code).toBe('output-missing'));

it("passes over a plugin's log line, but not one that broke into an event", () => {
  expect(finished('loaded', says(ROOT, 'a')).failure).toBeUndefined();
  const broken = `loaded${JSON.stringify(says(ROOT, 'The answer'))}`;
  for (const line of [broken, '{null'])
    expect(finished(says(ROOT, 'Let me look'), line).failure.code).toBe('dsh-failed');
});

const limited = ends(ROOT, { kind: 'error', error: { code: 'RATE_LIMIT' } });
it.each([
  ['dsh-failed', [{ id: 'initialize', error: { message: 'no adapter' } }]],
  ['dsh-incomplete', [...opening, says(ROOT, 'so far')]],
  ['dsh-nonzero-exit', [...opening, says(ROOT, 'so far')], 'nonzero-exit'],
  ['dsh-incomplete', [...opening, says(ROOT, 'so far'), ...ends(ROOT, { kind: 'blocked' })]],
  ['output-truncated', [...opening, says(ROOT, 'so far'), ...ends(ROOT, { kind: 'max-tokens' })]],
  ['output-missing', [...opening, says(ROOT, ''), ...ends(ROOT, { kind: 'completed' })]],
  ['rate-limited', [...opening, ...limited]],
  ['transport-error', [...opening, says(ROOT, 'so far'), ...limited]],
])('fails with %s (%#)', (code, messages, outcome) =>
  expect(talk(messages, outcome).failure.code).toBe(code),
);
