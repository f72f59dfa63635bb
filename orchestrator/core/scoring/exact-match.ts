import { refuse } from '../../../schemas/errors.js';
import type { SpecOf } from '../../../schemas/evaluator.js';
import { type Json, resolvePointer } from '../../../schemas/json.js';
import { booleanMetric, type Gap, observe, sameJson, UNAVAILABLE } from './observation.js';
import { sameAnswer } from './same-answer.js';
import type { Scorer, SealingContext } from './scorer.js';

/** `output` is what `actual` was looked for in. One that lacks it is a wrong answer, or a system could gain by not answering. */
export function matchExactly(
  actual: Json | undefined,
  expected: Json | undefined,
  { strict, output }: { strict?: boolean; output?: Json },
): boolean | Gap {
  if (expected === undefined) return UNAVAILABLE;
  if (actual === undefined) return output === undefined ? UNAVAILABLE : false;
  return strict ? sameJson(actual, expected) : sameAnswer(actual, expected);
}

export function createExactMatch(spec: SpecOf<'exact-match'>, { inspect, path }: SealingContext): Scorer {
  const { metricId = 'correct', actualPointer = '', expectedPointer = '', strict = false } = spec;
  const { evaluatorId = metricId === 'correct' ? 'exact-match' : `exact-match-${metricId}` } = spec;
  inspect({
    add(sample) {
      if (resolvePointer(sample.expected, expectedPointer) === undefined)
        refuse(
          path,
          `sample "${sample.sampleId}" has no "expected${expectedPointer}" to match; add it, or leave the sample out`,
        );
    },
  });
  return {
    spec: { ...spec, evaluatorId, metricId, actualPointer, expectedPointer, strict: strict || undefined },
    metrics: [booleanMetric(metricId)],
    reads: { output: true, trace: false },
    score({ sample, execution }) {
      const actual = resolvePointer(execution.output, actualPointer);
      const expected = resolvePointer(sample.expected, expectedPointer);
      return [observe(metricId, matchExactly(actual, expected, { strict, output: execution.output }))];
    },
  };
}
