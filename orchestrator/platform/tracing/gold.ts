// What spans say only when gold is asked for.
import type { Attributes } from '@opentelemetry/api';
import { withoutMedia } from '../../../schemas/images.js';
import type { Json } from '../../../schemas/json.js';
import type { SealedPolicy } from '../../../schemas/policy.js';
import type { Attempt, Observation } from '../../../schemas/record.js';
import type { Sample } from '../../../schemas/sample.js';
import { isKept } from '../../core/calls/capture.js';
import type { Request } from './attributes.js';

/** Collectors refuse a large batch whole. */
const MAX_TEXT_LENGTH = 16_000;

/** A judge's prompt quotes the output, so a policy that withholds anything withholds all of this. */
export const keepsEverything = ({
  output,
  trace,
  evaluatorEvidence,
  maximumClassification,
}: SealedPolicy['evidence']) =>
  [output, trace, evaluatorEvidence].every(isKept) && maximumClassification === 'gold';

export const gold = {
  request({ input, prompt, system, artifact }: Request): Attributes {
    const [asked, instructions] = [prompt ?? input, system ?? artifact?.content];
    return {
      'gen_ai.system_instructions': instructions ? JSON.stringify(partsOf(instructions)) : undefined,
      'gen_ai.input.messages':
        asked === undefined ? undefined : JSON.stringify([{ role: 'user', parts: partsOf(asked) }]),
    };
  },

  reply({ error }: Pick<Attempt, 'error'>, output: Json | undefined): Attributes {
    const message = { role: 'assistant', finish_reason: error ? 'error' : 'stop' };
    return {
      'gen_ai.output.messages':
        output === undefined ? undefined : JSON.stringify([{ ...message, parts: partsOf(output) }]),
      'evalmesh.error.message': error?.message,
    };
  },

  trial: ({ expected }: Sample): Attributes => ({
    'evalmesh.sample.expected': expected === undefined ? undefined : textOf(expected),
  }),

  score: ({ value, evidence }: Observation): Attributes => ({
    ...(typeof value === 'string' && { 'gen_ai.evaluation.score.label': textOf(value) }),
    ...(evidence && { 'gen_ai.evaluation.explanation': textOf(evidence.value) }),
  }),
};

const partsOf = (value: Json) => [{ type: 'text', content: textOf(value) }];

function textOf(value: Json): string {
  const text = withoutMedia(typeof value === 'string' ? value : JSON.stringify(value));
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).toWellFormed()}…` : text;
}
