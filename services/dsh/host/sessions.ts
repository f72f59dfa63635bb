// Reads finished sessions through dsh's own persistence, and refuses any whose trace would not be whole.
import { refuse } from '../../../schemas/errors.js';
import { resolvePointer } from '../../../schemas/json.js';
import { objectsAt, textAt } from '../../common/model.js';
import type { Persistence, SessionEvent, SessionHeader } from './api.js';

const READ_ROUNDS = 3;

/** The events that a trace is made of, and those that are known to add nothing to it. */
const KNOWN = new RegExp(
  `^(${[
    '(turn|step)/(start|end)',
    'user/message',
    'assistant/(chunk|message)',
    'tool/(call|result|code-dispatch|code-dispatch-start)',
    'session/(end-seed|title|title-llm-request)',
    'agent/inbox/spliced',
    '(agent-preset|approval|command|compaction|feedback|goal|hook|llm|permission|plan|request)/.+',
    '(sandbox|schedule|subagent|team|todo|tool-workflow|web)/.+',
  ].join('|')})$`,
);

export interface Log {
  header: SessionHeader;
  events: readonly SessionEvent[];
}

/** The session and then its sub-agents, as they all stood at one time. */
export async function readSession(store: Persistence, id: string, signal?: AbortSignal): Promise<Log[]> {
  const snapshot = async () => familyOf(id, await store.listSnapshots(signal));
  for (let round = 0; round < READ_ROUNDS; round++) {
    const before = await snapshot();
    const logs: Log[] = [];
    for (const { header } of before)
      logs.push({ header, events: (await store.inspect(header.id, signal)).events });
    const after = new Map((await snapshot()).map(({ header, revision }) => [header.id, revision]));
    // A revision is opaque, so two that only look alike prove nothing.
    const isStable =
      after.size === before.length &&
      before.every(({ header, revision }) => Object.is(after.get(header.id), revision));
    if (!isStable) continue;
    for (const { header, events } of logs) {
      const gap = findGap(events);
      if (gap) refuse([], `The session ${header.id} is incomplete: ${gap}`, 'session-incomplete');
    }
    return logs;
  }
  return refuse(
    [],
    `The session ${id} changed during each of ${READ_ROUNDS} reads; wait for it to end`,
    'session-unstable',
  );
}

function familyOf<Entry extends { header: SessionHeader }>(id: string, all: Entry[]): Entry[] {
  const root = all.find(({ header }) => header.id === id);
  const family = new Set([root ?? refuse([], `There is no session ${id}; /evalmesh observe lists them`)]);
  // The agents of an evaluation are filed under the session that asked for it, but are not its work.
  const children = all.filter(
    ({ header }) => header.origin === 'subagent' && !header.id.startsWith(MEASURED),
  );
  for (const parent of family)
    for (const child of children) if (child.header.parentSession === parent.header.id) family.add(child);
  return [...family];
}

/** Starts the id of each session that the plugin creates. */
export const MEASURED = 'evalmesh-';

/** Why the events are not a whole session, if they are not. */
export function findGap(events: readonly SessionEvent[]): string | undefined {
  const open = new Set<string>();
  for (const [at, { type, seq, data, ignorable }] of events.entries()) {
    if (seq !== at) return `event ${at} is missing`;
    if (!ignorable && !KNOWN.test(type)) return `event ${at} is of the unknown type ${type}`;
    const turn = `turn ${resolvePointer(data, '/turn')}`;
    const step = `step ${resolvePointer(data, '/step')} of ${turn}`;
    // dsh makes up the endings that a crash, or a writer in another process, has left out.
    if (type === 'turn/end' && textAt(data, '/reason/kind') === 'interrupted') return `${turn} has not ended`;
    if (type === 'turn/start') open.add(`${turn} has not ended`);
    else if (type === 'step/start') open.add(`${step} has not ended`);
    else if (type === 'tool/call') open.add(`the tool call ${textAt(data, '/callId')} has no result`);
    else if (type === 'turn/end' && !open.delete(`${turn} has not ended`)) return `${turn} has no start`;
    else if (type === 'step/end' && !open.delete(`${step} has not ended`)) return `${step} has no start`;
    else if (type === 'tool/result')
      for (const { toolCallId } of objectsAt(data, '/message/content'))
        open.delete(`the tool call ${toolCallId} has no result`);
  }
  if (open.size > 0) return [...open][0];
  return events.some(({ type }) => type === 'turn/end') ? undefined : 'it has no turn';
}
