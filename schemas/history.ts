// Inputs that are conversations.
import { isObject, type Json, type JsonObject } from './json.js';

export const HISTORY_RULE =
  'any system turns first, then user and assistant in turn, from user to user, each with text and no tool calls';

/** Besides a sample set's envelope, datasets commonly hold a bare list of messages, or `{messages}` alone. */
export function historyOf(input: Json): JsonObject[] | undefined {
  const isEnvelope = isObject(input) && input.inputKind === 'messages';
  const list = isObject(input) && (isEnvelope || Object.keys(input).length === 1) ? input.messages : input;
  const isMessage = (item: Json): item is JsonObject =>
    isObject(item) && 'role' in item && (isEnvelope || 'content' in item || 'tool_calls' in item);
  return Array.isArray(list) && list.length > 0 && list.every(isMessage) ? list : undefined;
}

/** Whether a history follows `HISTORY_RULE`. */
export function isPlainHistory(history: JsonObject[]): history is { role: string; content: string }[] {
  const isPlain = ({ role, content, toolCalls, tool_calls }: JsonObject) =>
    typeof role === 'string' && typeof content === 'string' && content && !toolCalls && !tool_calls;
  return (
    history.every(isPlain) &&
    /^(system )*user (assistant user )*$/.test(history.map(({ role }) => `${role} `).join(''))
  );
}
