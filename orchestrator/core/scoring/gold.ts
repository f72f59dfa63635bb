import { refuse } from '../../../schemas/errors.js';
import { type Json, pointerKey, resolvePointer } from '../../../schemas/json.js';
import type { Sample } from '../../../schemas/sample.js';
import type { SealingContext } from './scorer.js';
import { requireSomewhere } from './sources.js';

export const LEAVE_OUT = 'leave the sample out with the evaluator\'s "cohortFilter"';

interface GoldRule {
  evaluatorId: string;
  pointer: string;
  /** The evaluator's field that holds the pointer. */
  field: string;
  /** Says what is wrong and how to put it right, without quoting the gold. */
  problemOf(gold: Json): string | undefined;
}

/** Refuses gold that could never be scored, before a call is paid for. Returns the reader of a sample's. */
export function requireGold<Gold extends Json>(
  context: SealingContext,
  { evaluatorId, pointer, field, problemOf }: GoldRule,
): (sample: Sample) => Gold {
  requireSomewhere(context, { sourceKind: 'expected', pointer }, [...context.path, field]);
  // Said at the end, since a pointer that fits no sample is the likelier mistake.
  let first: { index: number; message: string } | undefined;
  context.inspect({
    add({ sampleId, expected }, index) {
      const gold = resolvePointer(expected, pointer);
      const problem = gold === undefined ? `it is missing; add it, or ${LEAVE_OUT}` : problemOf(gold);
      if (problem)
        first ??= {
          index,
          message: `evaluator "${evaluatorId}" cannot use the gold of sample "${sampleId}": ${problem}`,
        };
    },
    finish() {
      if (first)
        refuse(
          ['dataset', 'samples', first.index, 'expected', ...pointer.split('/').slice(1).map(pointerKey)],
          first.message,
        );
    },
  });
  return (sample) => resolvePointer(sample.expected, pointer) as Gold;
}

/** For gold that lists names, such as `document id`s. */
export function problemOfNames(gold: Json, noun: string): string | undefined {
  if (!Array.isArray(gold))
    return `it is not a list; write the ${noun}s as ["a", "b"], in a JSONL, JSON or YAML file`;
  const at = gold.findIndex((name) => typeof name !== 'string' || !name.trim());
  if (at >= 0) return `item ${at + 1} is blank or not text; write each ${noun} as text in quotes`;
}
