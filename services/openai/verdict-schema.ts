import type { JudgeCall } from '../../schemas/calls.js';
import { type JsonObject, tryParseJson } from '../../schemas/json.js';
import { objectsAt } from '../common/model.js';

/** A model writes the properties in this order, so the reason goes before the score, as in the prompt. */
const objectOf = (properties: JsonObject): JsonObject => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const oneOf = (...words: string[]) => ({ type: 'string', enum: words });
const reason = { type: 'string' };

/** The JSON schema of the verdict that a prompt asks for. Undefined for a prompt that is not evalmesh's. */
export function verdictSchema({ promptId, prompt }: JudgeCall): JsonObject | undefined {
  if (promptId === 'pairwise') return objectOf({ reason, winner: oneOf('first', 'second', 'tie') });
  const criteria = objectsAt(tryParseJson(prompt, JSON.parse), '/criteria');
  if (criteria.length === 0) return undefined;
  const entries = [undefined, 'pass-fail'].flatMap((scale) => {
    const metricIds = criteria.flatMap((criterion) =>
      criterion.scale === scale ? String(criterion.metricId) : [],
    );
    const score = scale ? oneOf('pass', 'fail') : { type: 'integer', enum: [1, 2, 3, 4, 5] };
    return metricIds.length > 0 ? [objectOf({ metricId: oneOf(...metricIds), reason, score })] : [];
  });
  const items = entries.length === 1 && entries[0] ? entries[0] : { anyOf: entries };
  return objectOf({ scores: { type: 'array', items, minItems: criteria.length, maxItems: criteria.length } });
}
