// `number-match` and `choice-match`: one answer is read from the output and one from the gold, in the same way.
import type { SpecOf } from '../../../../schemas/evaluator.js';
import { type Json, resolvePointer } from '../../../../schemas/json.js';
import { outsideReasoning } from '../../../../schemas/reasoning.js';
import { must } from '../../plan/checks.js';
import { LEAVE_OUT, requireGold } from '../gold.js';
import { booleanMetric, observe, UNAVAILABLE } from '../observation.js';
import type { Scorer, SealingContext } from '../scorer.js';
import { readChoice } from './read-choice.js';
import { type Fraction, readNumber, toFraction } from './read-number.js';

interface Reader {
  read(text: string): string | undefined;
  matches(answer: string, gold: string): boolean;
  /** What is wrong with gold that it cannot read. */
  problem: string;
}

function createFinalAnswer(
  spec: SpecOf<'number-match' | 'choice-match'>,
  context: SealingContext,
  { read, matches, problem }: Reader,
): Scorer {
  const { evaluatorKind, metricId = 'correct', actualPointer = '', expectedPointer = '' } = spec;
  const { evaluatorId = metricId === 'correct' ? evaluatorKind : `${evaluatorKind}-${metricId}` } = spec;
  const answeredId = `${metricId}.answered`;
  const answerIn = (value: Json | undefined) =>
    typeof value === 'string' || typeof value === 'number'
      ? read(outsideReasoning(String(value)))
      : undefined;
  const goldOf = requireGold(context, {
    evaluatorId,
    pointer: expectedPointer,
    field: 'expectedPointer',
    problemOf: (gold) => (answerIn(gold) === undefined ? `${problem}, or ${LEAVE_OUT}` : undefined),
  });
  return {
    spec: { ...spec, evaluatorId, metricId, actualPointer, expectedPointer },
    metrics: [booleanMetric(metricId), booleanMetric(answeredId)],
    reads: { output: true, trace: false },
    score({ sample, execution: { output } }) {
      if (output === undefined) return [observe(metricId, UNAVAILABLE), observe(answeredId, UNAVAILABLE)];
      const answer = answerIn(resolvePointer(output, actualPointer));
      // Wrong, not missing: a variant must gain nothing by not committing itself.
      if (answer === undefined) return [observe(metricId, false), observe(answeredId, false)];
      const correct = observe(metricId, matches(answer, must(answerIn(goldOf(sample)))));
      return [{ ...correct, evidence: { value: { answer } } }, observe(answeredId, true)];
    },
  };
}

const exactly = (number: string | number): Fraction => must(toFraction(String(number)));
const size = (value: bigint) => (value < 0n ? -value : value);

export function createNumberMatch(spec: SpecOf<'number-match'>, context: SealingContext): Scorer {
  const [absolute, relative] = [exactly(spec.tolerance ?? 0), exactly(spec.relativeTolerance ?? 0)];
  return createFinalAnswer(spec, context, {
    read: readNumber,
    matches(answer, gold) {
      const [a, b] = [exactly(answer), exactly(gold)];
      // Over the common denominator.
      const distance = size(a.top * b.bottom - b.top * a.bottom);
      return (
        distance * absolute.bottom <= absolute.top * a.bottom * b.bottom ||
        distance * relative.bottom <= relative.top * size(b.top) * a.bottom
      );
    },
    problem: 'it has no single final number; write one, such as 18 or "#### 18"',
  });
}

export function createChoiceMatch(spec: SpecOf<'choice-match'>, context: SealingContext): Scorer {
  return createFinalAnswer(spec, context, {
    read: readChoice,
    matches: (answer, gold) => answer === gold,
    problem: "it names no single option; write its letter, from A to J, and not the option's text or number",
  });
}
