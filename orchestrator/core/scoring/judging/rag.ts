// Judges an answer against the passages that the app retrieved, and those passages against the gold.

import { refuse } from '../../../../schemas/errors.js';
import type { SpecOf } from '../../../../schemas/evaluator.js';
import { isObject, type Json, resolvePointer } from '../../../../schemas/json.js';
import type { Observation } from '../../../../schemas/record.js';
import { must } from '../../plan/checks.js';
import { taskOf } from '../criteria/remote-criteria.js';
import { LEAVE_OUT, requireGold } from '../gold.js';
import { scoreLacking } from '../lacking-field.js';
import { type Gap, gapOf, invalid, isGap, observe, scaledMetric, UNAVAILABLE } from '../observation.js';
import type { Scorer, SealingContext, Trial } from '../scorer.js';
import { requireSomewhere, select } from '../sources.js';
import { createPanel } from './panel.js';
import { describeTemplates } from './prompts.js';
import { RAG_QUESTIONS, type RagMeasure, ragTemplate } from './rag-prompts.js';

const USUAL_IDS: Record<RagMeasure, string> = {
  faithfulness: 'faithfulness',
  answerRelevance: 'answer-relevance',
  contextRecall: 'context-recall',
  contextPrecision: 'context-precision',
};
/** Each takes a verdict of its own, in one reply. */
const MAX_PASSAGES = 100;

const needsGold = (measure: RagMeasure) => measure === 'contextRecall' || measure === 'contextPrecision';

export function createRag(spec: SpecOf<'rag'>, context: SealingContext): Scorer {
  const { evaluatorId, metricIds = USUAL_IDS, actualPointer = '', inputPointer = '' } = spec;
  const { expectedPointer = '' } = spec;
  const source = { sourceKind: spec.context.source, pointer: spec.context.pointer };
  const answer = { sourceKind: 'output', pointer: actualPointer } as const;
  const asked = (Object.keys(USUAL_IDS) as RagMeasure[]).flatMap((measure) => {
    const metricId = metricIds[measure];
    return metricId ? [{ measure, metricId, template: ragTemplate(measure) }] : [];
  });
  if (source.sourceKind === 'output' && !actualPointer && !asked.every(({ measure }) => needsGold(measure)))
    refuse(
      context.path,
      'would judge the passages as a part of the answer; set "actualPointer" to the answer, such as "/answer"',
    );
  requireSomewhere(context, { sourceKind: 'input', pointer: inputPointer }, [
    ...context.path,
    'inputPointer',
  ]);
  const goldOf = asked.some(({ measure }) => needsGold(measure))
    ? requireGold(context, {
        evaluatorId,
        pointer: expectedPointer,
        field: 'expectedPointer',
        problemOf: (gold) =>
          gold === null || !String(gold).trim()
            ? `it is empty; write the right answer, or ${LEAVE_OUT}`
            : undefined,
      })
    : undefined;
  const panel = createPanel(spec, context);
  const { judges, aggregation } = panel.spec;

  async function judge(trial: Trial, { measure, metricId, template }: (typeof asked)[number]) {
    const { sample, execution } = trial;
    const input = resolvePointer(taskOf(trial), inputPointer);
    if (input === undefined) return observe(metricId, UNAVAILABLE);
    const sources = [
      ...(measure === 'answerRelevance' ? [] : [source]),
      ...(needsGold(measure) ? [] : [answer]),
    ];
    if (sources.some((each) => select(trial, each) === undefined))
      return scoreLacking(trial, sources, scaledMetric(metricId, 0, 1));
    const passages = measure === 'answerRelevance' ? undefined : readPassages(select(trial, source));
    if (isGap(passages)) return observe(metricId, passages);
    const name = `${encodeURIComponent(evaluatorId)}/${measure}`;
    const { rubric } = RAG_QUESTIONS[measure];
    const criteria = [{ metricId: USUAL_IDS[measure], rubric }];

    if (!passages || !needsGold(measure)) {
      const question = { criteria, input, context: passages, output: must(select(trial, answer)) };
      // A judge's reasons may quote anything that it was shown, which here is no gold.
      const shown = execution.classification ?? 'sensitive';
      return asShare(metricId, await panel.ask(trial, name, template, question, shown));
    }

    if (passages.length === 0) return observe(metricId, 0);
    const question = { criteria, input, reference: goldOf?.(sample), output: passages };
    if (measure === 'contextRecall')
      return asShare(metricId, await panel.ask(trial, name, template, question));
    if (passages.length > MAX_PASSAGES) return observe(metricId, invalid('rag-context-too-long'));
    const each = passages.map(({ passage }) => ({
      metricId: `passage-${passage}`,
      rubric,
      scale: 'pass-fail' as const,
    }));
    return averagePrecision(
      metricId,
      await panel.ask(trial, name, template, { ...question, criteria: each }),
    );
  }

  return {
    spec: { ...spec, judges, aggregation, metricIds, actualPointer, inputPointer, expectedPointer },
    instrument: describeTemplates(asked.map(({ template }) => template)),
    metrics: asked.map(({ metricId }) => scaledMetric(metricId, 0, 1)),
    reads: { output: true, trace: source.sourceKind === 'trace' },
    callsFor: () => asked.length * panel.callCount,
    score: (trial) => Promise.all(asked.map((each) => judge(trial, each))),
  };
}

/** One text is one passage. In a list, a passage may also be an object, with its title or its source. */
function readPassages(value: Json | undefined): { passage: number; content: Json }[] | Gap {
  const passages = typeof value === 'string' ? [value].filter((text) => text.trim()) : value;
  return Array.isArray(passages) && passages.every((each) => typeof each === 'string' || isObject(each))
    ? passages.map((content, index) => ({ passage: index + 1, content }))
    : invalid('rag-context-invalid');
}

function asShare(metricId: string, [graded]: Observation[]): Observation {
  const observation = must(graded);
  const { value, readings = {} } = observation;
  if (value === undefined) return { ...observation, metricId };
  const share = (score: Json) => (Number(score) - 1) / 4;
  const shares = Object.entries(readings).map(([memberId, score]) => [memberId, share(score)]);
  return { ...observation, metricId, value: share(value), readings: Object.fromEntries(shares) };
}

/** The mean of the precision at each useful passage. One is useful if over half of the panel says so. */
function averagePrecision(metricId: string, verdicts: Observation[]): Observation {
  const places = verdicts.flatMap(({ value }, index) => (Number(value) > 0.5 + 1e-9 ? [index + 1] : []));
  const sum = places.reduce((total, place, earlier) => total + (earlier + 1) / place, 0);
  const reasons = verdicts.flatMap(({ evidence }, index) =>
    [evidence?.value ?? []]
      .flat()
      .filter(isObject)
      .map((answer) => ({ passage: index + 1, ...answer })),
  );
  return {
    ...observe(metricId, verdicts.map(gapOf).find(Boolean) ?? sum / (places.length || 1)),
    evidence: { value: reasons },
  };
}
