// Folds dsh's session events into a reply.
import type { ExecuteReply, Failure, Usage } from '../../schemas/calls.js';
import { type Json, resolvePointer, tryParseJson } from '../../schemas/json.js';
import type { ToolCall, Turn } from '../../schemas/trace.js';
import { objectsAt, readUsage, textAt } from '../common/model.js';
import { toolCall, toTrace } from '../common/trace.js';

export const ROOT_SESSION = 'evalmesh';

/** dsh does not count a failed command as an error, and only ends its output with this. */
const FAILED_COMMAND = /\n\[(exit code|killed by signal): \w+\]$/;

const USAGE = {
  inputTokens: '/inputTokens',
  outputTokens: '/outputTokens',
  details: {
    cachedInputTokens: '/cacheReadTokens',
    cacheWriteInputTokens: '/cacheWriteTokens',
    reasoningOutputTokens: '/reasoningTokens',
  },
};

export class Transcript {
  readonly #turns: { session: string; turn: Turn }[] = [];
  readonly #calls = new Map<string, ToolCall>();
  /** One for each model response, sub-agents' included. */
  readonly #usages: (Json | undefined)[] = [];
  #ending: Json | undefined;

  add(session: string, event: Json | undefined): void {
    const data = resolvePointer(event, '/data');
    switch (textAt(event, '/type')) {
      case 'assistant/message':
        this.#turns.push({ session, turn: { role: 'assistant', content: textIn(data, '/message/content') } });
        this.#usages.push(resolvePointer(data, '/usage'));
        break;
      case 'tool/call': {
        const written = textAt(data, '/arguments') ?? '';
        const call = toolCall(textAt(data, '/name'), tryParseJson(written) ?? written, null, 'unknown');
        this.#calls.set(`${session} ${textAt(data, '/callId')}`, call);
        this.#attach(session, call);
        break;
      }
      case 'tool/result':
        for (const result of objectsAt(data, '/message/content')) {
          const call = this.#calls.get(`${session} ${textAt(result, '/toolCallId')}`);
          if (!call) continue;
          const output = textIn(result, '/content');
          const hasFailed = result.isError || (call.tool === 'Bash' && FAILED_COMMAND.test(output));
          Object.assign(call, toolCall(call.tool, call.input, output, hasFailed ? 'failure' : 'success'));
        }
        break;
      // In Code Mode the model calls one tool, whose program calls the others.
      case 'tool/code-dispatch': {
        const status = resolvePointer(data, '/isError') ? 'failure' : 'success';
        const input = resolvePointer(data, '/arguments') ?? null;
        this.#attach(session, toolCall(textAt(data, '/name'), input, textIn(data, '/content'), status));
        break;
      }
      case 'turn/end':
        if (session === ROOT_SESSION) this.#ending = resolvePointer(data, '/reason');
    }
  }

  /** A trial's trace starts after its prompt. That of a whole session also has what the user said. */
  addRequest(content: string): void {
    this.#turns.push({ session: ROOT_SESSION, turn: { role: 'user', content } });
  }

  toReply(): ExecuteReply {
    const own = this.#turns.filter(({ session }) => session === ROOT_SESSION).map(({ turn }) => turn);
    const delegated = this.#turns.filter(({ session }) => session !== ROOT_SESSION);
    const subAgents = new Set(delegated.map(({ session }) => session));
    const output = own.findLast(({ role }) => role === 'assistant')?.content;
    return {
      output,
      trace: toTrace(
        own,
        subAgents.size,
        delegated.map(({ turn }) => turn),
      ),
      usage: sumUsage(this.#usages),
      failure: this.#failure(output),
    };
  }

  #attach(session: string, call: ToolCall): void {
    const turn = this.#turns.findLast((entry) => entry.session === session)?.turn;
    if (turn) turn.toolCalls = [...(turn.toolCalls ?? []), call];
  }

  #failure(output: string | undefined): Failure | undefined {
    const kind = textAt(this.#ending, '/kind');
    if (kind === 'completed')
      return output?.trim() ? undefined : { code: 'output-missing', message: 'dsh ended without an answer' };
    if (kind === 'max-tokens') return { code: 'output-truncated', message: 'The model ran out of tokens' };
    if (kind !== 'error')
      return { code: 'dsh-incomplete', message: `The turn ended as: ${kind ?? 'nothing'}` };
    const cause = textAt(this.#ending, '/error/code') ?? '';
    const codes = new Map([
      ['QUOTA', 'quota-exhausted'],
      ['RATE_LIMIT', this.#turns.length > 0 ? 'transport-error' : 'rate-limited'],
      ['TIMEOUT', 'timeout'],
      ['TRANSPORT', 'transport-error'],
      ['STREAM_CLOSED', 'transport-error'],
      ['SERVER', 'transport-error'],
    ]);
    return {
      code: codes.get(cause) ?? 'dsh-failed',
      message: `${cause}: ${textAt(this.#ending, '/error/message')}`,
    };
  }
}

export function textIn(root: Json | undefined, pointer: string): string {
  return objectsAt(root, pointer)
    .map(({ type, text }) => (type === 'text' && typeof text === 'string' ? text : ''))
    .join('');
}

/** Absent unless every response reported its own, since part of a sum would pass for the whole. */
function sumUsage(reported: (Json | undefined)[]): Usage | undefined {
  const usages = reported.map((usage) => readUsage(usage, USAGE));
  const isWhole = (usage?: Usage) => usage?.inputTokens !== undefined && usage.outputTokens !== undefined;
  if (usages.length === 0 || !usages.every(isWhole)) return undefined;
  const counts = (pointer: string) => usages.flatMap((usage) => resolvePointer(usage, pointer) ?? []);
  const sum = (pointer: string) => counts(pointer).reduce<number>((total, count) => total + Number(count), 0);
  const details = Object.keys(USAGE.details)
    .filter((name) => counts(`/details/${name}`).length > 0)
    .map((name) => [name, sum(`/details/${name}`)]);
  return {
    // dsh leaves cached tokens out of its input count, where the other services include them.
    inputTokens:
      sum('/inputTokens') + sum('/details/cachedInputTokens') + sum('/details/cacheWriteInputTokens'),
    outputTokens: sum('/outputTokens'),
    ...(details.length > 0 && { details: Object.fromEntries(details) }),
  };
}
