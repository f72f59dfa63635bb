// `text-match`, `token-f1` and `chrf`: the output against the best of a sample's acceptable answers.
import type { SpecOf } from '../../../../schemas/evaluator.js';
import { type Json, resolvePointer } from '../../../../schemas/json.js';
import { LEAVE_OUT, requireGold } from '../gold.js';
import { booleanMetric, NOT_TEXT, observe, scaledMetric, UNAVAILABLE } from '../observation.js';
import { readStructure } from '../same-answer.js';
import type { Scorer, SealingContext } from '../scorer.js';
import { chrf } from './chrf.js';
import { textMatch, tokenF1 } from './squad.js';

const COMPARE = { 'text-match': textMatch, 'token-f1': tokenF1, chrf };

/** A CSV cell can only spell its list. */
function answersIn(gold: Json): Json[] {
  if (Array.isArray(gold)) return gold;
  const spelt = typeof gold === 'string' ? readStructure(gold) : undefined;
  return Array.isArray(spelt) && spelt.every((answer) => typeof answer === 'string') ? spelt : [gold];
}

export function createTextAnswer(spec: SpecOf<keyof typeof COMPARE>, context: SealingContext): Scorer {
  const { evaluatorKind: kind, actualPointer = '', expectedPointer = '' } = spec;
  const usualId = kind === 'text-match' ? 'correct' : kind;
  const { metricId = usualId } = spec;
  const { evaluatorId = metricId === usualId ? kind : `${kind}-${metricId}` } = spec;
  const goldOf = requireGold(context, {
    evaluatorId,
    pointer: expectedPointer,
    field: 'expectedPointer',
    problemOf(gold) {
      const answers = answersIn(gold);
      if (answers.some((answer) => typeof answer === 'object'))
        return 'it is not a text or a list of texts; write it so, or set "expectedPointer" to the part that is';
      if (kind === 'chrf' && !answers.some((answer) => String(answer).trim()))
        return `it has no text to compare with; add one, or ${LEAVE_OUT}`;
    },
  });
  return {
    spec: { ...spec, evaluatorId, metricId, actualPointer, expectedPointer },
    metrics: [kind === 'text-match' ? booleanMetric(metricId) : scaledMetric(metricId, 0, 1)],
    reads: { output: true, trace: false },
    score({ sample, execution }) {
      if (execution.output === undefined) return [observe(metricId, UNAVAILABLE)];
      const actual = resolvePointer(execution.output, actualPointer);
      if (actual === undefined || actual === null)
        return [observe(metricId, kind === 'text-match' ? false : 0)];
      if (typeof actual === 'object') return [observe(metricId, NOT_TEXT)];
      return [observe(metricId, COMPARE[kind](String(actual), answersIn(goldOf(sample)).map(String)))];
    },
  };
}
