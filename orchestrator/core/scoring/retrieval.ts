import type { SpecOf } from '../../../schemas/evaluator.js';
import type { Json } from '../../../schemas/json.js';
import { LEAVE_OUT, requireGold } from './gold.js';
import { scoreLacking } from './lacking-field.js';
import {
  booleanMetric,
  type Gap,
  invalid,
  isGap,
  notApplicable,
  observe,
  scaledMetric,
} from './observation.js';
import type { Scorer, SealingContext } from './scorer.js';
import { readsOf, select } from './sources.js';

const isId = (id: Json) => (typeof id === 'string' ? id !== '' : Number.isSafeInteger(id));

/** A retriever of chunks names a document once for each, and only its first place counts. */
function readIds(value: Json, reasonCode: string): string[] | Gap {
  return Array.isArray(value) && value.every(isId) ? [...new Set(value.map(String))] : invalid(reasonCode);
}

type Relevance = (string | number)[] | Record<string, number>;

/** The relevant documents' grades. A listed one has grade 1. */
function gradesOf(gold: Relevance): Map<string, number> {
  return new Map(
    Array.isArray(gold)
      ? gold.map((id) => [String(id), 1])
      : Object.entries(gold).filter(([, grade]) => grade > 0),
  );
}

function problemOfRelevant(gold: Json): string | undefined {
  if (typeof gold !== 'object' || gold === null)
    return 'it is not a list; write the relevant document ids as ["a", "b"], or their grades as {"a": 2, "b": 1}, in a JSONL, JSON or YAML file';
  const ids = Array.isArray(gold) ? gold : Object.keys(gold);
  const at = ids.findIndex((id) => !isId(id) || !String(id).trim());
  if (at >= 0) return `item ${at + 1} is blank or no id; write each id as text or as a whole number`;
  if (new Set(ids.map(String)).size < ids.length) return 'it repeats an id; list each once';
  if (!Array.isArray(gold) && !Object.values(gold).every(Number.isSafeInteger))
    return 'a grade is not a whole number; write grades such as 0, 1 and 2, without quotes';
  if (gradesOf(gold as Relevance).size === 0)
    return `it lists no document that is relevant, so there is nothing to find; add one, or ${LEAVE_OUT}`;
}

/** A document gains its grade, as in trec_eval. */
const discountedGain = (grades: number[]) =>
  grades.reduce((sum, grade, index) => sum + grade / Math.log2(index + 2), 0);

export function createRetrieval(spec: SpecOf<'retrieval'>, context: SealingContext): Scorer {
  const { evaluatorId, cutoff, relevantDocumentIdsPointer: pointer } = spec;
  const { recallAtK, precisionAtK, reciprocalRankAtK, ndcgAtK } = spec.metricIds;
  const metricIds = [recallAtK, precisionAtK, reciprocalRankAtK, ndcgAtK];
  const source = { sourceKind: spec.ranking.source, pointer: spec.ranking.pointer };
  const relevantIn = requireGold<Relevance>(context, {
    evaluatorId,
    pointer,
    field: 'relevantDocumentIdsPointer',
    problemOf: problemOfRelevant,
  });
  const metrics = metricIds.map((metricId) => scaledMetric(metricId, 0, 1));
  return {
    spec,
    metrics,
    reads: readsOf([source]),
    score(trial) {
      const listed = select(trial, source);
      if (listed === undefined) return metrics.map((metric) => scoreLacking(trial, [source], metric));
      const ranking = readIds(listed, 'retrieval-ranking-invalid');
      if (isGap(ranking)) return metricIds.map((metricId) => observe(metricId, ranking));
      const relevant = gradesOf(relevantIn(trial.sample));
      const grades = ranking.slice(0, cutoff).map((id) => relevant.get(id) ?? 0);
      const hits = grades.flatMap((grade, index) => (grade > 0 ? [index] : []));
      const ideal = [...relevant.values()].sort((a, b) => b - a).slice(0, cutoff);
      return [
        observe(recallAtK, hits.length / relevant.size),
        observe(precisionAtK, hits.length / cutoff),
        observe(reciprocalRankAtK, hits[0] === undefined ? 0 : 1 / (hits[0] + 1)),
        observe(ndcgAtK, Math.min(1, discountedGain(grades) / discountedGain(ideal))),
      ];
    },
  };
}

const OTHER_CASE = notApplicable('abstention-not-applicable');

/**
 * Whether the ranking is empty: right for some samples and wrong for the others, so each kind has its metric.
 */
export function createAbstention(spec: SpecOf<'abstention'>, context: SealingContext): Scorer {
  const { evaluatorId, shouldAbstainPointer: pointer } = spec;
  const { abstentionCorrect, falseAbstention } = spec.metricIds;
  const source = { sourceKind: spec.ranking.source, pointer: spec.ranking.pointer };
  const shouldAbstain = requireGold<boolean>(context, {
    evaluatorId,
    pointer,
    field: 'shouldAbstainPointer',
    problemOf: (gold) =>
      typeof gold === 'boolean'
        ? undefined
        : 'it is not a boolean; write true or false without quotes, in a JSONL, JSON or YAML file',
  });
  const metrics = [booleanMetric(abstentionCorrect), booleanMetric(falseAbstention, 'lower-is-better')];
  return {
    spec,
    metrics,
    reads: readsOf([source]),
    notApplicable: (sample) => [shouldAbstain(sample) ? falseAbstention : abstentionCorrect],
    score(trial) {
      const applying = shouldAbstain(trial.sample) ? abstentionCorrect : falseAbstention;
      const listed = select(trial, source);
      return metrics.map((metric) => {
        if (metric.metricId !== applying) return observe(metric.metricId, OTHER_CASE);
        if (listed === undefined) return scoreLacking(trial, [source], metric);
        const ranking = readIds(listed, 'abstention-ranking-invalid');
        return observe(applying, isGap(ranking) ? ranking : ranking.length === 0);
      });
    },
  };
}
