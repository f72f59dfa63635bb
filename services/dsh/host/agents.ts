// One fresh agent of the host, from its creation to its disposal.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ExecuteReply, Failure } from '../../../schemas/calls.js';
import { digestJson } from '../../../schemas/json.js';
import { ROOT_SESSION, Transcript } from '../transcript.js';
import type { Agent, Context, Selection } from './api.js';
import { MEASURED } from './sessions.js';

export interface Setting {
  host: Context;
  /** The session that gave the command, whose preset and sandbox the agents take. */
  caller: Agent;
  selection: Selection;
  cleanupTimeoutMs: number;
}

export interface Task {
  cwd: string;
  model: string;
  maxTokens?: number;
  /** The whole system prompt. */
  system: string;
  /** It gets no tools, and no message but its prompt. */
  isJudge?: boolean;
  signal: AbortSignal;
}

/** The one brings in skills that are not under test, and the other would wait for a person. */
export const WITHHELD_TOOLS = ['skill', 'ask_user_question'];

export interface FreshAgent {
  /** The digest of the tools that its model is offered. */
  tools(): Promise<string>;
  ask(prompt: string): Promise<ExecuteReply>;
}

/**
 * `sessions` holds the ids of the agent and its sub-agents for as long as they may act. A host that does
 * not let go of them is a failure, whatever they answered.
 */
export async function withAgent(
  setting: Setting,
  task: Task,
  sessions: Set<string>,
  use: (agent: FreshAgent) => Promise<ExecuteReply>,
): Promise<ExecuteReply> {
  const { host, caller, selection, cleanupTimeoutMs } = setting;
  const id = MEASURED + randomUUID();
  const family = new Set([id]);
  const transcript = new Transcript();
  const live = () => [...family].flatMap((member) => host.agents.get(member) ?? []);
  const delegations = new Set<string>();
  const isBusy = () => delegations.size > 0 || live().some(({ status }) => status !== 'idle');
  let stage: 'working' | 'stopping' | 'abandoned' = 'working';
  // All can be idle for a moment between a sub-agent's last turn and the report that wakes its parent.
  async function allIdle() {
    do await Promise.all(live().map((agent) => agent.whenIdle())).then(() => sleep(1));
    while (stage !== 'abandoned' && isBusy());
  }

  const { agent, dispose } = await host.agents.create({
    sessionId: id,
    // As a child it gets no title, which would cost a model call, and stays out of the user's own sessions.
    meta: {
      cwd: task.cwd,
      parentSession: caller.id,
      origin: 'subagent',
      agentPreset: host.get('agentPresets')?.composedPreset(caller.ctx),
    },
    agentOptions: { provider: selection.provider, model: task.model, maxTokens: task.maxTokens },
    signal: task.signal,
    setup: (own) => isolate(own, setting, task),
  });
  sessions.add(id);
  const listeners = [
    host.on('session/created', ({ header }) => {
      if (family.has(header.parentSession ?? '')) for (const set of [family, sessions]) set.add(header.id);
    }),
    host.on('subagent/start', (run) => void (family.has(run.id) && delegations.add(run.runId))),
    host.on('subagent/end', (run) => void delegations.delete(run.runId)),
    // A cancelled sub-agent's report must not start another paid turn.
    host.on('agent/pre-step', async (step, next) =>
      stage !== 'working' && family.has(step.agent.id) ? { kind: 'reject' } : next(),
    ),
    host.on('session/event', (session, event) => {
      if (family.has(session.id)) transcript.add(session.id === id ? ROOT_SESSION : session.id, event);
    }),
  ];

  async function ask(text: string): Promise<ExecuteReply> {
    if (task.signal.aborted) return { failure: CANCELLED };
    const aborted = once(task.signal, 'abort');
    agent.followup({
      id: randomUUID(),
      role: 'user',
      content: [{ type: 'text', text }],
      source: { kind: 'user' },
    });
    await Promise.race([allIdle(), aborted]);
    return { ...transcript.toReply(), ...(task.signal.aborted ? { failure: CANCELLED } : {}) };
  }

  async function cleanUp(): Promise<Failure | undefined> {
    stage = 'stopping';
    for (const member of live()) if (member.status !== 'idle') member.cancel({ kind: 'parent' });
    const isIdle = await endsWithin(allIdle(), cleanupTimeoutMs);
    const isClosed = await endsWithin(dispose(), cleanupTimeoutMs);
    stage = 'abandoned';
    for (const undo of listeners) undo();
    if (isIdle && isClosed) return void family.forEach((member) => void sessions.delete(member));
    const message = `dsh did not ${isIdle ? 'close' : 'stop'} the session ${id} within ${cleanupTimeoutMs} ms; it may still be running`;
    console.error(`evalmesh: ${message}`);
    return { code: 'dsh-cleanup-failed', message };
  }

  const tools = async () => digestJson((await host.systemPrompt.assemble({ agent, scope: agent })).tools);
  const reply = await use({ tools, ask }).catch(
    (error): ExecuteReply => ({ failure: { code: 'dsh-failed', message: String(error) } }),
  );
  const stuck = await cleanUp();
  return stuck ? { ...reply, failure: reply.failure ?? stuck } : reply;
}

const CANCELLED = { code: 'cancelled', message: 'The call was cancelled' };

/** Composes the caller's preset, and then takes away what would blur the measurement. */
function isolate(own: Context, { host, caller, selection }: Setting, { model, system, isJudge }: Task): void {
  const { agent, systemPrompt, tools } = own;
  host.get('agentPresets')?.composeFrom(own, caller.ctx);
  const mode = host.get('sandboxPolicy')?.resolve({ session: caller.session }).mode;
  if (mode) agent.session.append('sandbox/mode', { mode, source: 'delegation' });
  // Nobody is there to approve, so whatever needs approval is refused.
  if (host.get('approval'))
    agent.session.append('approval/policy', { policy: 'never', source: 'delegation' });

  // A section is a template with no escape, but a variable's value is never read as one.
  systemPrompt.variable('evalmesh_artifact', () => system);
  systemPrompt.section({ name: 'evalmesh', order: 0, text: '{{evalmesh_artifact}}', complete: true });
  systemPrompt.suppressRuntimeContext();
  const offered = tools.schemas(agent).map(({ name }) => name);
  tools.restrict(isJudge ? { allow: [] } : { deny: WITHHELD_TOOLS.filter((name) => offered.includes(name)) });

  // An effort belongs to one model.
  const { reasoningEffort } = selection;
  if (reasoningEffort && model === selection.model)
    own.on('agent/request', async (_, next) => ({ ...(await next()), reasoningEffort }));
  if (isJudge)
    own.on(
      'agent/pre-step',
      async (_, next) => {
        const step = await next();
        if (step.kind !== 'enter') return step;
        return { ...step, messages: step.messages.filter(({ source }) => source.kind === 'user') };
      },
      { prepend: true },
    );
}

/** Whether it succeeded in time. It is only no longer waited for, and may go on. */
async function endsWithin(work: Promise<unknown>, limitMs: number): Promise<boolean> {
  const done = new AbortController();
  try {
    return await Promise.race([work.then(() => true), sleep(limitMs, false, { signal: done.signal })]);
  } catch {
    return false;
  } finally {
    done.abort();
  }
}
