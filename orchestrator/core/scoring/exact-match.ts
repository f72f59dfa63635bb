import { refuse } from '../../../schemas/errors.js';
import type { SpecOf } from '../../../schemas/evaluator.js';
import { resolvePointer } from '../../../schemas/json.js';
import { booleanMetric, observe, sameJson, UNAVAILABLE } from './observation.js';
import type { Scorer, SealingContext } from './scorer.js';
import { eachSample } from './sources.js';

export function createExactMatch(spec: SpecOf<'exact-match'>, { samples, path }: SealingContext): Scorer {
  const { metricId = 'correct', actualPointer = '', expectedPointer = '' } = spec;
  const { evaluatorId = metricId === 'correct' ? 'exact-match' : `exact-match-${metricId}` } = spec;
  for (const [sample] of eachSample(samples)) {
    if (resolvePointer(sample.expected, expectedPointer) === undefined)
      refuse(
        path,
        `sample "${sample.sampleId}" has no "expected${expectedPointer}" to match; add it, or leave the sample out`,
      );
  }
  return {
    spec: { ...spec, evaluatorId, metricId, actualPointer, expectedPointer },
    metrics: [booleanMetric(metricId)],
    reads: { output: true, trace: false },
    score({ sample, execution }) {
      const actual = resolvePointer(execution.output, actualPointer);
      const expected = resolvePointer(sample.expected, expectedPointer);
      return [
        observe(
          metricId,
          actual === undefined || expected === undefined ? UNAVAILABLE : sameJson(actual, expected),
        ),
      ];
    },
  };
}
