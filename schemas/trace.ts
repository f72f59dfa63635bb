import { type Static, Type } from '@sinclair/typebox';
import {
  choice,
  count,
  flag,
  json,
  list,
  literal,
  mapOf,
  nonBlank,
  nonNegative,
  optional,
  strict,
  text,
} from './fields.js';

export const TRACE_VERSION = 'omk.source-neutral-trace/v2';

export const ToolCall = Type.Object({
  tool: nonBlank,
  input: json,
  output: json,
  success: flag,
  status: optional(choice('success', 'failure', 'cancelled', 'unknown')),
});
export type ToolCall = Static<typeof ToolCall>;

export const Turn = Type.Object({
  role: choice('user', 'assistant', 'tool'),
  content: text,
  toolCalls: optional(list(ToolCall)),
  durationMs: optional(nonNegative),
});
export type Turn = Static<typeof Turn>;

const MockStats = strict({ hits: count, misses: count, perMock: mapOf(count) });
export type MockStats = Static<typeof MockStats>;

/** What an agent did, in the same shape for every agent. Calls and turns may carry other fields too. */
export const Trace = strict({
  schemaVersion: literal(TRACE_VERSION),
  turns: list(Turn),
  toolCalls: list(ToolCall),
  numTurns: count,
  fullNumTurns: count,
  numSubAgents: count,
  mockStats: optional(MockStats),
});
export type Trace = Static<typeof Trace>;
