// One prompt over dsh's line-delimited JSON-RPC. It has no cancel, so each call gets its own process.
import type { Writable } from 'node:stream';
import type { ExecuteReply } from '../../schemas/calls.js';
import { isObject, type JsonObject, resolvePointer, tryParseJson } from '../../schemas/json.js';
import { textAt } from '../common/model.js';
import type { ProcessResult } from '../resources/process.js';
import { ROOT_SESSION, Transcript } from './transcript.js';

/** A method is called once, so its name serves as the request's id. */
const request = (method: string, params?: JsonObject) =>
  `${JSON.stringify({ jsonrpc: '2.0', id: method, method, params })}\n`;

export function createDialogue(initialize: JsonObject, text: string) {
  const transcript = new Transcript();
  const running = new Set<string>();
  const delegated = new Set<string>();
  let hasRun = false;
  let isOver = false;
  let isDamaged = false;
  let refusal: string | undefined;

  function onLine(line: string, stdin: Writable): void {
    const message = tryParseJson(line, JSON.parse);
    if (!isObject(message)) {
      // A plugin may log here, but a line that it broke could have held the answer.
      isDamaged ||= !isOver && /^\{(?! )|"(jsonrpc|params|sessionId)":/.test(line);
      return;
    }
    if (message.id === 'shutdown') return void stdin.end();
    if (isOver) return;
    const session = textAt(message, '/params/sessionId') ?? '';
    const child = textAt(message, '/params/childSessionId') ?? '';
    if (message.error) refusal = `dsh refused ${message.id}: ${textAt(message, '/error/message')}`;
    else if (message.id === 'initialize')
      stdin.write(
        request('session/prompt', { sessionId: ROOT_SESSION, contentBlocks: [{ type: 'text', text }] }),
      );
    else if (message.method === 'session.event')
      transcript.add(session, resolvePointer(message, '/params/event'));
    else if (message.method === 'subagent.started') delegated.add(child);
    else if (message.method === 'subagent.finished') delegated.delete(child);
    else if (message.method === 'session.status') {
      if (textAt(message, '/params/status') === 'idle') running.delete(session);
      else running.add(session);
      hasRun ||= running.has(ROOT_SESSION);
    }
    // The main agent can be idle while it waits for a sub-agent, which is idle too before its report wakes it.
    isOver = refusal !== undefined || (hasRun && running.size + delegated.size === 0);
    if (isOver) stdin.write(request('shutdown'));
  }

  function toReply({ outcome, message, stderr }: ProcessResult): ExecuteReply {
    const reply = transcript.toReply();
    if (refusal) return { ...reply, failure: { code: 'dsh-failed', message: refusal } };
    if (isDamaged)
      return { ...reply, failure: { code: 'dsh-failed', message: 'dsh printed a damaged event' } };
    if (isOver) return reply;
    const code = outcome === 'completed' ? 'dsh-incomplete' : `dsh-${outcome}`;
    return { ...reply, failure: { code, message: `dsh stopped early: ${message}\n${stderr}` } };
  }

  return { input: request('initialize', initialize), onLine, toReply };
}
