import type { Json } from '../../schemas/json.js';
import { type ToolCall, TRACE_VERSION, type Trace, type Turn } from '../../schemas/trace.js';
import { canonicalToolName } from '../resources/mocks/match.js';

/** Tools get the names that assertions use, whichever agent called them. */
export function toolCall(
  tool: string | undefined,
  input: Json,
  output: Json,
  status: Required<ToolCall>['status'],
): ToolCall {
  return {
    tool: canonicalToolName(tool?.trim() || 'unknown'),
    input,
    output,
    success: status === 'success',
    status,
  };
}

/**
 * `turns` are the main agent's.
 * Sub-agents' tool calls count too, or delegating would hide them from assertions.
 */
export function toTrace(turns: Turn[], numSubAgents: number, subAgentTurns: Turn[] = []): Trace {
  const everyTurn = [...turns, ...subAgentTurns];
  return {
    schemaVersion: TRACE_VERSION,
    turns,
    toolCalls: everyTurn.flatMap((turn) => turn.toolCalls ?? []),
    numTurns: turns.length,
    fullNumTurns: everyTurn.length,
    numSubAgents,
  };
}
