import type { SpecOf } from '../../../schemas/evaluator.js';
import { type Json, resolvePointer } from '../../../schemas/json.js';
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
import { readsOf, requireSomewhere, select } from './sources.js';

function readIds(value: Json | undefined, reasonCode: string): string[] | Gap {
  if (value === undefined) return UNAVAILABLE;
  if (!Array.isArray(value) || !value.every((id) => typeof id === 'string')) return invalid(reasonCode);
  return value.includes('') || new Set(value).size < value.length ? invalid(reasonCode) : value;
}

const gain = (index: number) => 1 / Math.log2(index + 2);

export function createRetrieval(spec: SpecOf<'retrieval'>, { samples, path }: SealingContext): Scorer {
  const { cutoff, relevantDocumentIdsPointer: pointer } = spec;
  const { recallAtK, precisionAtK, reciprocalRankAtK, ndcgAtK } = spec.metricIds;
  const metricIds = [recallAtK, precisionAtK, reciprocalRankAtK, ndcgAtK];
  const source = { sourceKind: spec.ranking.source, pointer: spec.ranking.pointer };
  requireSomewhere(samples, { sourceKind: 'expected', pointer }, [...path, 'relevantDocumentIdsPointer']);
  const unscored = (gap: Gap) => metricIds.map((metricId) => observe(metricId, gap));
  return {
    spec,
    metrics: metricIds.map((metricId) => scaledMetric(metricId, 0, 1)),
    reads: readsOf([source]),
    score(trial) {
      const ranking = readIds(select(trial, source), 'retrieval-ranking-invalid');
      if (isGap(ranking)) return unscored(ranking);
      const relevantIds = readIds(
        resolvePointer(trial.sample.expected, pointer),
        'retrieval-relevance-invalid',
      );
      if (isGap(relevantIds)) return unscored(relevantIds);
      if (relevantIds.length === 0) return unscored(invalid('retrieval-relevance-empty'));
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
export function createAbstention(spec: SpecOf<'abstention'>, { samples, path }: SealingContext): Scorer {
  const { shouldAbstainPointer: pointer } = spec;
  const { abstentionCorrect, falseAbstention } = spec.metricIds;
  const source = { sourceKind: spec.ranking.source, pointer: spec.ranking.pointer };
  requireSomewhere(samples, { sourceKind: 'expected', pointer }, [...path, 'shouldAbstainPointer']);
  return {
    spec,
    metrics: [booleanMetric(abstentionCorrect), booleanMetric(falseAbstention, 'lower-is-better')],
    reads: readsOf([source]),
    notApplicable(sample) {
      const should = resolvePointer(sample.expected, pointer);
      return typeof should === 'boolean' ? [should ? falseAbstention : abstentionCorrect] : [];
    },
    score(trial) {
      const should = resolvePointer(trial.sample.expected, pointer);
      if (typeof should !== 'boolean') {
        const gap = should === undefined ? UNAVAILABLE : invalid('abstention-expectation-invalid');
        return [observe(abstentionCorrect, gap), observe(falseAbstention, gap)];
      }
      const ranking = readIds(select(trial, source), 'abstention-ranking-invalid');
      const abstained = isGap(ranking) ? ranking : ranking.length === 0;
      return [
        observe(abstentionCorrect, should ? abstained : OTHER_CASE),
        observe(falseAbstention, should ? OTHER_CASE : abstained),
      ];
    },
  };
}
