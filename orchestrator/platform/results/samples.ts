import { refuse } from '../../../schemas/errors.js';
import { assertKnown, must } from '../../core/plan/checks.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import type { ScoreTable } from '../../core/table/score-table.js';
import { type PageRequest, pageOf } from '../runs/paging.js';
import { systemRuntime } from '../runtime/runtime.js';
import { chooseMetric, choosePair, type Pair, type ScoreMetric, scoreMetrics } from './metrics.js';
import type { Result } from './result.js';
import { contrast, Scores } from './scores.js';

const FLAGS = { regressed: 1, improved: 2, unchanged: 4, failed: 8, notCounted: 16 };
const FILTERS = ['regressed', 'improved', 'unchanged', 'failed'] as const;
const ORDERS = ['worst-first', 'dataset'];
export const SAMPLE_PAGE_SIZES = { byDefault: 50, max: 1000 };

export interface SampleQuery extends PageRequest {
  metricId?: string;
  treatmentVariantId?: string;
  controlVariantId?: string;
  filter?: string;
  search?: string;
  order?: string;
}

interface Ranking {
  key: string;
  flags: Uint8Array;
  worstFirst: Uint32Array;
}

/** Each table's latest, which is what paging asks for again. */
const rankings = new WeakMap<ScoreTable, Ranking>();

export async function listSamples(result: Result, query: SampleQuery) {
  const { plan, report, table } = result;
  const { filter, order = 'worst-first' } = query;
  if (filter !== undefined) assertKnown(filter, FILTERS, 'filter', ['filter']);
  assertKnown(order, ORDERS, 'order', ['order']);
  const planned = [...plan.variants.keys()].filter(
    (variant) => must(report.variants[variant]).coverage.planned > 0,
  );
  const [metric, pair] = [chooseMetric(result, query.metricId), pairAmong(result, planned, query)];
  const scores = new Scores(result, metric);

  const key = JSON.stringify([metric, pair]);
  const known = rankings.get(table);
  const ranking = known?.key === key ? known : { key, ...(await rank(result, scores, metric, pair)) };
  rankings.set(table, ranking);

  const needle = query.search?.toLowerCase();
  const all = order === 'dataset' ? ranking.worstFirst.toSorted() : ranking.worstFirst;
  const found = needle
    ? all.filter((sample) => table.sampleIds[sample]?.toLowerCase().includes(needle))
    : all;
  const has = (name: keyof typeof FLAGS) => (sample: number) => must(ranking.flags[sample]) & FLAGS[name];
  const count = (name: keyof typeof FLAGS) => found.filter(has(name)).length;
  const wanted = FILTERS.find((name) => name === filter);
  const { items, nextPageToken } = pageOf(
    wanted ? found.filter(has(wanted)) : found,
    query,
    SAMPLE_PAGE_SIZES,
  );

  const variantIds = plan.variants.map(({ variantId }) => variantId);
  return {
    samples: items.map((sample) => {
      const own = variantIds.map((variantId, variant) => ({ variantId, ...scores.of(sample, variant) }));
      const change = contrast(metric, own[pair.control ?? -1], own[pair.treatment]);
      return {
        sampleId: must(table.sampleIds[sample]),
        scores: planned.map((variant) => must(own[variant])),
        ...change,
      };
    }),
    nextPageToken,
    counts: {
      total: found.length,
      regressed: count('regressed'),
      improved: count('improved'),
      unchanged: count('unchanged'),
      failed: count('failed'),
      notCounted: count('notCounted'),
    },
    metric,
    treatmentVariantId: must(variantIds[pair.treatment]),
    controlVariantId: variantIds[pair.control ?? -1],
    metrics: scoreMetrics(plan),
    variantIds: planned.map((variant) => must(variantIds[variant])),
  };
}

/** Unless they are chosen, the treatment is a race's leader, and neither is a variant that a partial run left out. */
function pairAmong(
  result: Result,
  planned: number[],
  { treatmentVariantId, controlVariantId }: SampleQuery,
): Pair {
  const leader = result.report.decision?.contenders?.find((variantId) => variantId !== controlVariantId);
  const pair = choosePair(result, { treatmentVariantId: treatmentVariantId ?? leader, controlVariantId });
  for (const [field, variantId] of Object.entries({ treatmentVariantId, controlVariantId })) {
    const variant = result.plan.variants.findIndex((each) => each.variantId === variantId);
    if (variant >= 0 && !planned.includes(variant))
      refuse([field], `this run left out "${variantId}"; choose another`);
  }
  const others = planned.filter((variant) => variant !== pair.control);
  const treatment = planned.includes(pair.treatment) ? pair.treatment : must(others[0] ?? planned[0]);
  const controls = planned.filter((variant) => variant !== treatment);
  return { treatment, control: controls.find((variant) => variant === pair.control) ?? controls[0] };
}

async function rank(
  { plan, table }: Result,
  scores: Scores,
  metric: ScoreMetric | undefined,
  { treatment, control = -1 }: Pair,
): Promise<Omit<Ranking, 'key'>> {
  const { length } = table.sampleIds;
  const [flags, groups, keys] = [new Uint8Array(length), new Uint8Array(length), new Float64Array(length)];
  const sign = metric?.direction === 'lower-is-better' ? -1 : 1;
  for (let sample = 0; sample < length; sample++) {
    if (sample % SAMPLES_PER_TURN === 0) await systemRuntime.pause();
    const own = plan.variants.map((_, variant) => scores.of(sample, variant));
    const { change, difference = 0 } = contrast(metric, own[control], own[treatment]) ?? {};
    const { status, value = 0 } = must(own[treatment]);
    const isFailed = own.some(({ hasFailed }) => hasFailed);
    flags[sample] =
      (change ? FLAGS[change] : 0) |
      (isFailed ? FLAGS.failed : 0) |
      (table.counts(sample) ? 0 : FLAGS.notCounted);
    groups[sample] = [
      change === 'regressed',
      isFailed,
      change === 'improved',
      status === 'scored',
      true,
    ].indexOf(true);
    keys[sample] = difference ? -Math.abs(difference) : status === 'scored' && !isFailed ? sign * value : 0;
  }
  const worstFirst = new Uint32Array(length)
    .map((_, sample) => sample)
    .filter((sample) => table.design.isPlanned(sample))
    .sort((a, b) => must(groups[a]) - must(groups[b]) || must(keys[a]) - must(keys[b]) || a - b);
  return { flags, worstFirst };
}
