import type { ExecuteCall } from '../../schemas/calls.js';
import { conversationOf, historyOf, readTurns, type Turn } from '../../schemas/history.js';
import { takeImages } from '../../schemas/images.js';
import { asText, type Json } from '../../schemas/json.js';
import { taskText } from '../common/model.js';

/** The conversation to send, or `undefined` for a history that cannot be sent. */
export function toTurns(call: ExecuteCall<Json, unknown>, mediaAsText = false): Turn[] | undefined {
  const history = (mediaAsText ? historyOf : conversationOf)(call.input);
  const turns = history ? readTurns(history) : [{ role: 'user', content: [asText(call.input)] }];
  if (!turns) return undefined;
  const last = turns.findLast(({ role }) => role === 'user');
  const sent = turns.map((turn): Turn => {
    if (turn.role !== 'user') return turn;
    const content = turn === last ? withContext(turn.content, call) : turn.content;
    return { ...turn, content: mediaAsText ? content : content.flatMap(withImages) };
  });
  return call.artifact?.content ? [{ role: 'system', content: [call.artifact.content] }, ...sent] : sent;
}

function withContext(content: Turn['content'], call: ExecuteCall<Json, unknown>): Turn['content'] {
  const [first, ...rest] = content;
  if (typeof first === 'string') return [taskText(first, call), ...rest];
  return [taskText('', call), ...content].filter(Boolean);
}

function withImages(part: Turn['content'][number]): Turn['content'] {
  if (typeof part !== 'string') return [part];
  const { text, urls } = takeImages(part);
  return [text, ...urls.map((url) => ({ url }))];
}
