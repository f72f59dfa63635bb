import { refuse } from '../../../schemas/errors.js';
import type { SpecOf } from '../../../schemas/evaluator.js';
import { type Json, resolvePointer } from '../../../schemas/json.js';
import type { SealedMetric } from '../../../schemas/metric.js';
import type { Sample } from '../../../schemas/sample.js';
import { must } from '../plan/checks.js';
import { straighten } from './criteria/typography.js';
import { booleanMetric, observe, scaledMetric, UNAVAILABLE } from './observation.js';
import type { Scorer, SealingContext } from './scorer.js';

const MAX_CLASSES = 200;
const MAX_NAME_LENGTH = 100;

/** A data frame writes the class 1 as 1.0 once its column has a blank. */
const nameOf = (value: Json | undefined) =>
  value === undefined || typeof value === 'object'
    ? ''
    : straighten(String(value))
        .trim()
        .normalize()
        .replace(/^(-?\d+)\.0$/, '$1');

/** The classes are those of the expected answers. Letter case and surrounding whitespace make no other class. */
export function createClassification(
  spec: SpecOf<'classification'>,
  { inspect, path }: SealingContext,
): Scorer {
  const { evaluatorId, actualPointer = '', expectedPointer = '' } = spec;
  const accuracy = { ...booleanMetric(`${evaluatorId}.accuracy`), classes: [] as string[] };
  const expectedOf = (sample: Sample) => nameOf(resolvePointer(sample.expected, expectedPointer));
  /** By its name in lower case: the spelling that a class goes by, and then its position. */
  const [spellings, positions] = [new Map<string, string>(), new Map<string, number>()];
  const ratio = (
    name: string,
    statistic: 'precision' | 'recall' | 'f1',
    classIndex?: number,
  ): SealedMetric => ({
    ...scaledMetric(`${evaluatorId}.${name}`, 0, 1),
    ratio: { sourceMetricId: accuracy.metricId, statistic, classIndex },
  });
  const ratios = [ratio('macro-f1', 'f1')];
  inspect({
    add(sample) {
      const name = expectedOf(sample);
      if (!name || name.length > MAX_NAME_LENGTH || /\p{Cc}/u.test(name))
        refuse(
          path,
          `the "expected${expectedPointer}" of sample "${sample.sampleId}" is no class; make it one line of up to ${MAX_NAME_LENGTH} characters, a number or a boolean`,
        );
      // The order of the rows must not choose the spelling, which is in the metrics' ids.
      if (name > (spellings.get(name.toLowerCase()) ?? '')) spellings.set(name.toLowerCase(), name);
      if (spellings.size > MAX_CLASSES)
        refuse(path, `the expected answers have over ${MAX_CLASSES} classes; for free text, use exact-match`);
    },
    finish() {
      for (const [at, name] of [...spellings.values()].sort().entries()) {
        positions.set(name.toLowerCase(), at);
        accuracy.classes.push(name);
        for (const statistic of ['recall', 'precision', 'f1'] as const)
          ratios.push(ratio(`${statistic}.${name}`, statistic, at));
      }
    },
  });
  return {
    spec: { ...spec, actualPointer, expectedPointer },
    metrics: [accuracy],
    ratios,
    reads: { output: true, trace: false },
    // The expected class of a failed call bounds what that call could have changed.
    scoresFailures: true,
    score({ sample, execution }) {
      const expected = must(positions.get(expectedOf(sample).toLowerCase()));
      const actual = resolvePointer(execution.output, actualPointer);
      if (execution.output === undefined)
        return [{ ...observe(accuracy.metricId, UNAVAILABLE), tally: [expected, -1] }];
      const predicted = positions.get(nameOf(actual).toLowerCase()) ?? -1;
      return [{ ...observe(accuracy.metricId, predicted === expected), tally: [expected, predicted] }];
    },
  };
}
