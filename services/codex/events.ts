// Reads the lines of `codex exec --json`.
import type { Failure, Usage } from '../../schemas/calls.js';
import { isObject, type Json, type JsonObject, tryParseJson } from '../../schemas/json.js';
import type { ToolCall, Trace, Turn } from '../../schemas/trace.js';
import { readUsage, textAt } from '../common/model.js';
import { toolCall, toTrace } from '../common/trace.js';
import type { ProcessResult } from '../resources/process.js';

export interface CodexReply {
  output?: string;
  trace?: Trace;
  usage?: Usage;
  failure?: Failure;
}

/** Items of any other kind are tool calls: the command line knows more kinds than it documents. */
const NOT_TOOLS = ['agent_message', 'reasoning', 'todo_list', 'error'];

export function readEvents(result: ProcessResult): CodexReply {
  const items = new Map<Json | undefined, JsonObject>();
  let completed: JsonObject | undefined;
  let error: string | undefined;
  for (const line of result.stdout.split('\n').filter((line) => line.trim())) {
    const event = tryParseJson(line, JSON.parse);
    if (!isObject(event)) error ??= 'Codex printed a line that is not an event';
    else if (isObject(event.item)) items.set(event.item.id, event.item);
    else if (event.type === 'turn.completed') completed = event;
    else if (event.type === 'turn.failed') error = textAt(event, '/error/message') ?? 'The turn failed';
    else if (event.type === 'error' && !textAt(event, '/message')?.startsWith('Reconnecting...'))
      error = textAt(event, '/message') || 'Codex reported an error';
  }

  const output = textAt(
    [...items.values()].findLast(({ type }) => type === 'agent_message'),
    '/text',
  );
  const trace = traceOf([...items.values()]);
  const reply = { output, trace, usage: usageOf(completed) };
  const failed = (code: string, message: string) => ({ ...reply, failure: { code, message } });
  if (result.outcome !== 'completed' && result.outcome !== 'nonzero-exit')
    return failed(`codex-${result.outcome}`, result.message);
  if (error || result.outcome === 'nonzero-exit') {
    const message = error ?? `Codex failed: ${result.message}\n${result.stderr}`;
    return failed(codeOf(message, trace.numTurns > 0), message);
  }
  if (!completed) return failed('codex-incomplete', 'Codex exited before it completed its turn');
  return output?.trim() ? reply : failed('output-missing', 'Codex completed its turn without an answer');
}

/** Codex gives its errors as prose only. */
function codeOf(message: string, hasWorked: boolean): string {
  if (/requires a newer version of Codex/i.test(message)) return 'OMK_CODEX_CLI_UPGRADE_REQUIRED';
  if (/quota|usage limit|billing/i.test(message)) return 'quota-exhausted';
  if (/\b429\b|rate limit/i.test(message)) return hasWorked ? 'transport-error' : 'rate-limited';
  if (/stream disconnected|error sending request|connection failed|status:? 5\d\d|high demand/i.test(message))
    return 'transport-error';
  return 'codex-failed';
}

function usageOf(completed: JsonObject | undefined): Usage | undefined {
  const usage = readUsage(completed, {
    inputTokens: '/usage/input_tokens',
    outputTokens: '/usage/output_tokens',
    details: {
      cachedInputTokens: '/usage/cached_input_tokens',
      cacheWriteInputTokens: '/usage/cache_write_input_tokens',
      reasoningOutputTokens: '/usage/reasoning_output_tokens',
    },
  });
  // Codex writes 0 for whatever its server did not report, so only other counts are measurements.
  if (!usage?.inputTokens) return undefined;
  const { details, ...totals } = usage;
  const measured = Object.entries(isObject(details) ? details : {}).filter(([, count]) => count);
  return measured.length > 0 ? { ...totals, details: Object.fromEntries(measured) } : totals;
}

/** Codex does not say where one model response ends, so a turn is a message, a tool call, or both. */
function traceOf(items: JsonObject[]): Trace {
  const turns: Turn[] = [];
  for (const item of items) {
    const last = turns.at(-1);
    if (item.type === 'agent_message')
      turns.push({ role: 'assistant', content: textAt(item, '/text') ?? '' });
    else if (NOT_TOOLS.includes(textAt(item, '/type') ?? '')) continue;
    else if (last && !last.toolCalls) last.toolCalls = [callOf(item)];
    else turns.push({ role: 'assistant', content: '', toolCalls: [callOf(item)] });
  }
  const spawned = items.filter(({ tool, status }) => tool === 'spawn_agent' && status === 'completed');
  return toTrace(turns, spawned.length);
}

function callOf({ id: _id, type, status = 'completed', ...item }: JsonObject): ToolCall {
  const outcome =
    status === 'in_progress' ? 'unknown' : status === 'completed' && !item.exit_code ? 'success' : 'failure';
  if (type === 'command_execution')
    return toolCall(type, { command: item.command ?? null }, item.aggregated_output ?? null, outcome);
  if (type === 'mcp_tool_call')
    return toolCall(
      `${textAt(item, '/server')}.${textAt(item, '/tool')}`,
      item.arguments ?? null,
      item.result ?? item.error ?? null,
      outcome,
    );
  return toolCall(textAt(item, '/tool') ?? textAt(type, ''), item, null, outcome);
}
