import type { ExecuteReply } from '../../schemas/calls.js';
import { type ReasoningTag, splitReasoning } from '../../schemas/reasoning.js';

export interface ReasonedReply extends ExecuteReply {
  output?: string;
  trace?: { reasoning: string };
}

/** A model's text as a reply, with its reasoning in the trace. `thoughts` is what the server has set apart. */
export function withoutReasoning(
  text: string,
  keepTags: ReasoningTag[] = [],
  thoughts: string[] = [],
): ReasonedReply {
  const split = splitReasoning(text, keepTags);
  const reasoning = [...thoughts, ...split.thoughts].join('\n\n').trim().toWellFormed();
  const reply = { output: split.answer, ...(reasoning && { trace: { reasoning } }) };
  const failed = (code: string, message: string) => ({ ...reply, failure: { code, message } });
  if (split.answer === undefined)
    return failed('output-truncated', 'The model did not close its reasoning block; allow it more tokens.');
  if (split.thoughts.length > 0 && !split.answer.trim())
    return failed(
      'output-missing',
      'Nothing follows the reasoning; if that is the answer, set keepTags (for http, reasoning: keep).',
    );
  return reply;
}
