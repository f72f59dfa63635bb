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

/** Gemini's parts have no `type`. Another API's may be of any kind. */
const isTyped = (part: Json) => isObject(part) && 'type' in part;
const isThought = (value: Json | undefined) => isObject(value) && value.thought === true;

/** What `output` points at. Gemini's text comes in `parts`, of which those marked as thoughts are no answer. */
export function findOutput(json: Json | undefined, { output = '', reasoning }: HttpOptions) {
  const thoughts: string[] = [];
  const isHidden = (value: Json | undefined) => reasoning !== 'keep' && isThought(value);
  const keys = output.split('/');
  let value = json;
  for (let depth = 1; depth < keys.length; depth++) {
    const textIn = (part: Json | undefined, from: number) =>
      textAt(part, ['', ...keys.slice(from)].join('/'));
    if (isHidden(value)) return { output: undefined, thoughts: [...thoughts, textIn(value, depth) ?? ''] };
    let key = keys[depth];
    while (Array.isArray(value) && isHidden(value[Number(key)])) {
      thoughts.push(textIn(value[Number(key)], depth + 1) ?? '');
      key = String(Number(key) + 1);
    }
    if (Array.isArray(value) && keys.slice(depth - 1).join('/') === 'parts/0/text' && !value.some(isTyped)) {
      const texts = value.filter((part) => !isHidden(part)).flatMap((part) => textIn(part, depth + 1) ?? []);
      return { output: texts.length > 0 ? texts.join('') : undefined, thoughts };
    }
    value = resolvePointer(value, `/${key}`);
  }
  return { output: value, thoughts };
}
