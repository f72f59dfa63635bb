import type { Plan } from '../../../schemas/plan.js';
import type { AnalysisResult } from '../../../schemas/report.js';
import { questionsOf } from '../../core/analysis/questions.js';
import { assessComparability, type ComparisonScope, type Subject } from '../../core/comparability.js';
import { assertKnown, must } from '../../core/plan/checks.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import { sharesCalls } from '../../core/reuse/origins.js';
import type { Store } from '../../store/store.js';
import { type PageRequest, pageOf } from '../runs/paging.js';
import { summarize } from '../runs/run-index.js';
import { systemRuntime } from '../runtime/runtime.js';
import { estimateOf } from './estimate.js';
import { openFinished } from './finished.js';
import { chooseMetric, type ScoreMetric, scoreMetrics } from './metrics.js';
import type { Arm } from './pairing.js';
import { pairedDifference } from './pairing.js';
import { explainReason } from './reasons.js';
import { type Result, withTable } from './result.js';
import { SAMPLE_PAGE_SIZES } from './samples.js';
import { contrast, Scores } from './scores.js';
import type { SharedRows } from './shared-rows.js';
import { findSharedRows } from './shared-rows.js';

const SCOPES: ComparisonScope[] = ['evaluation', 'analysis', 'decision'];

export interface CompareQuery extends PageRequest {
  leftRunId: string;
  rightRunId: string;
  comparisonScope?: string;
  subjects?: Subject[];
  metricId?: string;
}

interface Flip {
  subjectId: string;
  sampleId: string;
  left: number;
  right: number;
  change: 'regressed' | 'improved';
}

export async function compareRuns(store: Store, tenant: string, query: CompareQuery) {
  const { comparisonScope = 'evaluation', subjects = [] } = query;
  assertKnown(comparisonScope, SCOPES, 'scope', ['comparisonScope']);
  const open = (runId: string) => openFinished(store, { tenant, runId });
  const [left, right] = [await open(query.leftRunId), await open(query.rightRunId)];
  const input = {
    left,
    right,
    comparisonScope: comparisonScope as ComparisonScope,
    subjects: subjects.length > 0 ? subjects : undefined,
  };
  const isComparable =
    assessComparability({ ...input, sharesRows: true }).comparabilityStatus !== 'incompatible';
  const rows = isComparable ? await findSharedRows(store, left, right) : undefined;
  const assessment = assessComparability({ ...input, sharesRows: rows && rows.counts.shared > 0 });
  const metric = chooseMetric(right, query.metricId);
  const answer = {
    left: summarize(left.run, left.report),
    right: summarize(right.run, right.report),
    comparability: { ...assessment, reasons: assessment.reasons.map(explainReason) },
    rows: rows?.counts,
  };
  if (assessment.comparabilityStatus === 'incompatible' || !metric || !rows) return answer;

  const [before, after] = await Promise.all([withTable(store, left), withTable(store, right)]);
  const deciding = decidingMetricIds(right.plan);
  const differences = [];
  let flips: Flip[] = [];
  for (const { subjectId, leftVariantId, rightVariantId } of assessment.subjects) {
    const arms: [Arm, Arm] = [armOf(before, leftVariantId), armOf(after, rightVariantId)];
    const isSame = leftVariantId === rightVariantId && sharesCalls(left.report, right.report, leftVariantId);
    for (const each of scoreMetrics(right.plan)) {
      const { difference, ...means } = await pairedDifference(arms, rows, each);
      const { estimate, unitCount, plannedUnitCount, partialCount } = estimateOf(difference);
      const own = await findFlips(subjectId, arms, rows, each);
      const regressedSamples = own.filter(({ change }) => change === 'regressed').length;
      if (each.metricId === metric.metricId) flips = flips.concat(own);
      differences.push({
        subjectId,
        metric: each,
        ...means,
        leftPartial: partialCount > 0 && hasPartial(arms, 0, rows, each),
        rightPartial: partialCount > 0 && hasPartial(arms, 1, rows, each),
        // One set of calls says nothing about how a second set would differ.
        difference: isSame ? { estimate, unitCount, plannedUnitCount, partialCount } : estimateOf(difference),
        change: isSame ? 'same-measurement' : changeOf(difference),
        regressedSamples,
        improvedSamples: own.length - regressedSamples,
        deciding: deciding?.includes(each.metricId) ?? true,
      });
    }
  }
  const size = ({ left: from, right: to }: Flip) => Math.abs(to - from);
  flips.sort((a, b) => (a.change === b.change ? size(b) - size(a) : a.change === 'regressed' ? -1 : 1));
  const { items, nextPageToken } = pageOf(flips, query, SAMPLE_PAGE_SIZES);
  return { ...answer, differences, flips: items, metricId: metric.metricId, nextPageToken };
}

/** A family rests on the metric of each of its criteria. */
function decidingMetricIds(plan: Plan): string[] | undefined {
  const { decision } = plan;
  if (!decision) return undefined;
  if (decision.decisionKind === 'best-variant') return [decision.metricId];
  const criteria = decision.decisionKind === 'comparison-family' ? decision.criteria : [decision];
  return questionsOf(plan)
    .filter((question) => criteria.some(({ analysisId }) => analysisId === question.analysisId))
    .map(({ metricId }) => metricId);
}

function armOf(result: Result, variantId: string): Arm {
  return { result, variant: result.plan.variants.findIndex((variant) => variant.variantId === variantId) };
}

/** As with a verdict, a claim must hold whatever the missing readings were. */
function changeOf({ worstCase, direction, bounds, method }: AnalysisResult): string {
  if (!worstCase || (worstCase.lower <= 0 && worstCase.upper >= 0)) return 'unclear';
  if (worstCase.lower > 0 !== (direction === 'higher-is-better')) return 'regressed';
  // One rare value that the samples missed could undo any gain in an unbounded mean.
  return bounds || method === 'order-statistics' ? 'improved' : 'unclear';
}

function hasPartial(arms: [Arm, Arm], side: 0 | 1, { pairs }: SharedRows, metric: ScoreMetric): boolean {
  const { result, variant } = arms[side];
  const { table } = result;
  const rows = table.rowsOf(metric);
  const trials = [...Array(result.plan.experiment.trials).keys()];
  return pairs.some(
    (pair) =>
      table.counts(pair[side]) &&
      trials.some((trial) => rows.range(table.design.coordinate(pair[side], trial, variant))),
  );
}

async function findFlips(
  subjectId: string,
  [left, right]: [Arm, Arm],
  { pairs }: SharedRows,
  metric: ScoreMetric,
): Promise<Flip[]> {
  const [lefts, rights] = [new Scores(left.result, metric), new Scores(right.result, metric)];
  const flips: Flip[] = [];
  for (const [at, [earlier, sample]] of pairs.entries()) {
    const sampleId = must(right.result.table.sampleIds[sample]);
    if (at % SAMPLES_PER_TURN === 0) await systemRuntime.pause();
    const [before, after] = [lefts.of(earlier, left.variant), rights.of(sample, right.variant)];
    const { change = 'unchanged' } = contrast(metric, before, after) ?? {};
    if (change !== 'unchanged')
      flips.push({ subjectId, sampleId, left: must(before.value), right: must(after.value), change });
  }
  return flips;
}
