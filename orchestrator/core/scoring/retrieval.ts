import type { SpecOf } from '../../../schemas/evaluator.js';
import type { Json } from '../../../schemas/json.js';
import { LEAVE_OUT, problemOfNames, requireGold } from './gold.js';
import {
  booleanMetric,
  type Gap,
  invalid,
  isGap,
  notApplicable,
  observe,
  scaledMetric,
  UNAVAILABLE,
} from './observation.js';
import type { Scorer, SealingContext } from './scorer.js';
import { readsOf, select } from './sources.js';

const isId = (id: Json) => (typeof id === 'string' ? id !== '' : Number.isSafeInteger(id));

/** A retriever of chunks names a document once for each, and only its first place counts. */
function readIds(value: Json | undefined, reasonCode: string): string[] | Gap {
  if (value === undefined) return UNAVAILABLE;
  return Array.isArray(value) && value.every(isId) ? [...new Set(value.map(String))] : invalid(reasonCode);
}

function problemOfRelevant(gold: Json): string | undefined {
  if (Array.isArray(gold) && gold.length === 0)
    return `it lists no document, so there is nothing to find; add one, or ${LEAVE_OUT}`;
  if (Array.isArray(gold) && new Set(gold).size < gold.length) return 'it repeats an id; list each once';
  return problemOfNames(gold, 'relevant document id');
}

const gain = (index: number) => 1 / Math.log2(index + 2);

export function createRetrieval(spec: SpecOf<'retrieval'>, context: SealingContext): Scorer {
  const { evaluatorId, cutoff, relevantDocumentIdsPointer: pointer } = spec;
  const { recallAtK, precisionAtK, reciprocalRankAtK, ndcgAtK } = spec.metricIds;
  const metricIds = [recallAtK, precisionAtK, reciprocalRankAtK, ndcgAtK];
  const source = { sourceKind: spec.ranking.source, pointer: spec.ranking.pointer };
  const relevantIn = requireGold<string[]>(context, {
    evaluatorId,
    pointer,
    field: 'relevantDocumentIdsPointer',
    problemOf: problemOfRelevant,
  });
  return {
    spec,
    metrics: metricIds.map((metricId) => scaledMetric(metricId, 0, 1)),
    reads: readsOf([source]),
    score(trial) {
      const ranking = readIds(select(trial, source), 'retrieval-ranking-invalid');
      if (isGap(ranking)) return metricIds.map((metricId) => observe(metricId, ranking));
      const relevantIds = relevantIn(trial.sample);
      const relevant = new Set(relevantIds);
      const hits = ranking.slice(0, cutoff).flatMap((id, index) => (relevant.has(id) ? [index] : []));
      const found = hits.reduce((sum, index) => sum + gain(index), 0);
      const ideal = relevantIds.slice(0, cutoff).reduce((sum, _, index) => sum + gain(index), 0);
      return [
        observe(recallAtK, hits.length / relevant.size),
        observe(precisionAtK, hits.length / cutoff),
        observe(reciprocalRankAtK, hits[0] === undefined ? 0 : 1 / (hits[0] + 1)),
        observe(ndcgAtK, found / ideal),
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
  return {
    spec,
    metrics: [booleanMetric(abstentionCorrect), booleanMetric(falseAbstention, 'lower-is-better')],
    reads: readsOf([source]),
    notApplicable: (sample) => [shouldAbstain(sample) ? falseAbstention : abstentionCorrect],
    score(trial) {
      const should = shouldAbstain(trial.sample);
      const ranking = readIds(select(trial, source), 'abstention-ranking-invalid');
      const abstained = isGap(ranking) ? ranking : ranking.length === 0;
      return [
        observe(abstentionCorrect, should ? abstained : OTHER_CASE),
        observe(falseAbstention, should ? OTHER_CASE : abstained),
      ];
    },
  };
}
