// A model's reasoning in an endpoint's response.
import type { ExecuteReply } from '../../schemas/calls.js';
import { isObject, type Json, resolvePointer } from '../../schemas/json.js';
import { textAt } from '../common/model.js';
import { withoutReasoning } from '../common/reasoning.js';
import type { HttpOptions } from './options.js';

/** `thoughts` are the texts that the response itself marks as reasoning. */
export type ThoughtfulReply = ExecuteReply & { thoughts?: string[] };

const UNDECLARED =
  'The output starts with reasoning, such as a <think> block. Set the option reasoning: keep if users see it, or reasoning: remove if they do not';

/** A block in the text is a leak if an app sends it to its users, and no part of the answer if a model server does. */
export function settleReasoning({ thoughts, ...reply }: ThoughtfulReply, options: HttpOptions): ExecuteReply {
  const { reasoning, responseFormat } = options;
  const isKept = reasoning === 'keep' || responseFormat === 'raw';
  if (reply.failure || typeof reply.output !== 'string' || isKept) return reply;
  const { trace, ...answer } = withoutReasoning(reply.output, [], thoughts);
  if (!reasoning && answer.output !== reply.output)
    return { ...reply, failure: { code: 'response-invalid', message: UNDECLARED } };
  // Evaluators read a declared trace, which must stay the endpoint's own.
  return { ...reply, ...answer, ...(options.trace === undefined && { trace }) };
}

const isThought = (value: Json | undefined) => isObject(value) && value.thought === true;

/** What `output` points at. A part that is marked as a thought, as Gemini's are, gives way to the next. */
export function findOutput(json: Json | undefined, { output = '', reasoning }: HttpOptions) {
  const thoughts: string[] = [];
  if (reasoning === 'keep') return { output: resolvePointer(json, output), thoughts };
  const keys = output.split('/');
  let value = json;
  for (let depth = 1; depth < keys.length; depth++) {
    const textIn = (part: Json | undefined, from: number) =>
      textAt(part, ['', ...keys.slice(from)].join('/')) ?? '';
    if (isThought(value)) return { output: undefined, thoughts: [...thoughts, textIn(value, depth)] };
    let key = keys[depth];
    while (Array.isArray(value) && isThought(value[Number(key)])) {
      thoughts.push(textIn(value[Number(key)], depth + 1));
      key = String(Number(key) + 1);
    }
    value = resolvePointer(value, `/${key}`);
  }
  return { output: value, thoughts };
}
