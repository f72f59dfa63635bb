import type { ExecuteCall } from '../../schemas/calls.js';
import { historyOf, isPlainHistory } from '../../schemas/history.js';
import type { Json } from '../../schemas/json.js';
import { taskText } from '../common/model.js';
import type { Message } from './protocols.js';

/** The conversation to send, or `undefined` for a history that is not plain. */
export function toMessages(call: ExecuteCall<Json, unknown>): Message[] | undefined {
  const system = call.artifact?.content ? [{ role: 'system', content: call.artifact.content }] : [];
  const history = historyOf(call.input);
  if (!history) return [...system, { role: 'user', content: taskText(call.input, call) }];
  if (!isPlainHistory(history)) return undefined;
  const turns = history.map(({ role, content }, at) => ({
    role,
    content: at === history.length - 1 ? taskText(content, call) : content,
  }));
  return [...system, ...turns];
}
