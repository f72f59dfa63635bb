// What executors that front a model or an agent have in common.

import type { ExecuteCall, Usage } from '../../schemas/calls.js';
import { asText, isObject, type Json, resolvePointer, tryParseJson } from '../../schemas/json.js';
import { readJsonIn } from '../../schemas/json-in-text.js';

/** Failure codes, by the reasons that model APIs give for an answer that is not finished. */
export const STOPS = new Map([
  ['length', 'output-truncated'],
  ['max_tokens', 'output-truncated'],
  ['max_output_tokens', 'output-truncated'],
  ['content_filter', 'content-filtered'],
  ['content-filter', 'content-filtered'],
  ['safety', 'content-filtered'],
  ['refusal', 'refused'],
  ['tool-calls', 'tool-call-unanswered'],
  ['tool_use', 'tool-call-unanswered'],
  ['tool_calls', 'tool-call-unanswered'],
  ['function_call', 'tool-call-unanswered'],
]);

/** Compatible servers have their own words for "stop". */
export const FINISHED = /^(stop|stop_sequence|eos|eos_token|end_turn|end|done|completed?|finished|success)$/;

/** The user's turn. A context that the prompt has not placed goes first, since a model cannot use what it is not shown. */
export function taskText(
  task: Json,
  { executionContext, runtimeContext, artifact }: ExecuteCall<Json, unknown>,
): string {
  const values = isObject(runtimeContext) ? runtimeContext.values : undefined;
  const placed = [resolvePointer(artifact?.metadata, '/filledFrom')].flat();
  const contexts = [
    placed.includes('runtimeContext') ? undefined : values,
    placed.includes('executionContext') ? undefined : executionContext,
  ].filter((context) => context !== undefined);
  return [...contexts.map((context) => `Context:\n${asText(context)}`), asText(task)].join('\n\n---\n\n');
}

export function textAt(root: Json | undefined, pointer: string): string | undefined {
  const value = resolvePointer(root, pointer);
  return typeof value === 'string' ? value : undefined;
}

export function objectsAt(root: Json | undefined, pointer: string) {
  const value = resolvePointer(root, pointer);
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** An answer that should have been JSON and is not stays text: it is a poor answer, not a failed call. */
export function structuredOutput(text: string, format?: { kind: string }): Json {
  // Only a prompt asks for this JSON, and models then like to fence it.
  if (format?.kind === 'prompt-json') return readJsonIn(text) ?? text;
  const value = tryParseJson(text);
  return typeof value === 'object' && value !== null ? value : text;
}

export interface UsagePointers {
  inputTokens?: string;
  outputTokens?: string;
  totalTokens?: string;
  details?: Record<string, string>;
}

/** Holds only the counts that `source` reports. */
export function readUsage(
  source: Json | undefined,
  { details, ...totals }: UsagePointers,
): Usage | undefined {
  const buckets = details && readCounts(source, details);
  return buckets ? { ...readCounts(source, totals), details: buckets } : readCounts(source, totals);
}

function readCounts(source: Json | undefined, pointers: Record<string, string>) {
  let counts: Record<string, number> | undefined;
  for (const [name, pointer] of Object.entries(pointers)) {
    const value = resolvePointer(source, pointer);
    if (typeof value !== 'number' || !Number.isInteger(value) || value < 0) continue;
    counts ??= {};
    counts[name] = value;
  }
  return counts;
}
