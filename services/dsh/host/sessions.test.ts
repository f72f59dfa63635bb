import { expect, it } from 'vitest';
import { findGap, readSession } from './sessions.js';

const at = { turn: 1, step: 1 };
const WHOLE = [
  ['turn/start', at],
  ['step/start', at],
  ['tool/call', { ...at, callId: 'c' }],
  ['tool/result', { ...at, message: { content: [{ toolCallId: 'c' }] } }],
  ['step/end', at],
  ['turn/end', { ...at, reason: { kind: 'completed' } }],
];
const numbered = (events) => events.map(([type, data, more], seq) => ({ type, data, seq, ...more }));
const without = (type) => numbered(WHOLE.filter(([own]) => own !== type));

it.each([
  [undefined, numbered([...WHOLE, ['mine/note', {}, { ignorable: true }]])],
  ['event 6 is of the unknown type mine/note', numbered([...WHOLE, ['mine/note', {}]])],
  ['event 2 is missing', numbered(WHOLE).toSpliced(2, 1)],
  ['turn 1 has not ended', without('turn/end')],
  ['turn 1 has not ended', numbered(WHOLE.with(5, ['turn/end', { ...at, reason: { kind: 'interrupted' } }]))],
  ['step 1 of turn 1 has not ended', without('step/end')],
  ['the tool call c has no result', without('tool/result')],
  ['it has no turn', []],
])('finds that %s', (gap, events) => {
  expect(findGap(events)).toBe(gap);
});

function storeOf(revision, childEvents = numbered(WHOLE)) {
  const child = (id) => ({ header: { id, parentSession: 'a', origin: 'subagent' }, revision: 1 });
  return {
    listSnapshots: async () => [
      { header: { id: 'a' }, revision: revision() },
      child('b'),
      child('evalmesh-1'),
    ],
    inspect: async (id) => ({ events: id === 'a' ? numbered(WHOLE) : childEvents }),
  };
}

it('reads a session with its sub-agents once it stands still, within three rounds', async () => {
  const changing = (...revisions) => storeOf(() => revisions.shift());
  const logs = await readSession(changing(1, 2, 3, 4, 5, 5), 'a');
  expect(logs.map(({ header }) => header.id)).toEqual(['a', 'b']);
  await expect(readSession(changing(1, 2, 3, 4, 5, 6, 7, 7), 'a')).rejects.toThrow('changed during each');
  await expect(
    readSession(
      storeOf(() => ({ size: 1 })),
      'a',
    ),
  ).rejects.toThrow('changed during each');
  await expect(
    readSession(
      storeOf(() => 1, without('turn/end')),
      'a',
    ),
  ).rejects.toThrow('b is incomplete');
});
