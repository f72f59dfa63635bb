import type { ExecuteCall } from '../../schemas/calls.js';
import { isObject, type Json, type JsonObject } from '../../schemas/json.js';
import { taskText } from '../common/model.js';
import type { Message } from './protocols.js';

/** Refuses a tool history at sealing. The order of roles is beyond JSON Schema, and is checked per call. */
export const INPUT_SCHEMA: JsonObject = {
  if: { type: 'object', required: ['inputKind'], properties: { inputKind: { const: 'messages' } } },
  // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
  then: {
    type: 'object',
    properties: {
      messages: {
        type: 'array',
        items: {
          type: 'object',
          properties: {
            messageId: {},
            role: { enum: ['system', 'user', 'assistant'] },
            content: { type: 'string', minLength: 1 },
          },
          additionalProperties: false,
        },
      },
    },
  },
};

export const HISTORY_RULE =
  'A history needs any system turns first, then user and assistant in turn, from user to user, each with text and no tool calls.';

/** The conversation to send, or `undefined` for a history that breaks `HISTORY_RULE`. */
export function toMessages(call: ExecuteCall<Json, unknown>): Message[] | undefined {
  const system = call.artifact?.content ? [{ role: 'system', content: call.artifact.content }] : [];
  const history = historyOf(call.input);
  if (!history) return [...system, { role: 'user', content: taskText(call.input, call) }];
  const roles = history.map(({ role }) => `${role} `).join('');
  if (!/^(system )*user (assistant user )*$/.test(roles)) return undefined;
  const messages: Message[] = [...system];
  for (const [at, { role, content, toolCalls, tool_calls }] of history.entries()) {
    if (typeof content !== 'string' || !content || toolCalls || tool_calls) return undefined;
    messages.push({
      role: String(role),
      content: at === history.length - 1 ? taskText(content, call) : content,
    });
  }
  return messages;
}

/** Besides a sample set's envelope, datasets commonly hold a bare list of messages, or `{messages}` alone. */
function historyOf(input: Json): JsonObject[] | undefined {
  const wrapped = isObject(input) && (input.inputKind === 'messages' || Object.keys(input).length === 1);
  const list = wrapped ? input.messages : input;
  const isMessage = (item: Json): item is JsonObject => isObject(item) && 'role' in item && 'content' in item;
  return Array.isArray(list) && list.length > 0 && list.every(isMessage) ? list : undefined;
}
