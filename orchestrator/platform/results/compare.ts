import type { Plan } from '../../../schemas/plan.js';
import type { AnalysisResult } from '../../../schemas/report.js';
import { questionsOf } from '../../core/analysis/questions.js';
import { assessComparability, type ComparisonScope, type Subject } from '../../core/comparability.js';
import { assertKnown, must } from '../../core/plan/checks.js';
import { SAMPLES_PER_TURN } from '../../core/ports.js';
import type { Store } from '../../store/store.js';
import { type PageRequest, pageOf } from '../runs/paging.js';
import { summarize } from '../runs/run-index.js';
import { systemRuntime } from '../runtime/runtime.js';
import { chooseMetric, type ScoreMetric, scoreMetrics } from './metrics.js';
import { type Arm, Pairing } from './pairing.js';
import { estimateOf, explainReason } from './reasons.js';
import { openFinished, type Result, withTable } from './result.js';
import { SAMPLE_PAGE_SIZES } from './samples.js';
import { contrast, Scores } from './scores.js';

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
  const assessment = assessComparability({
    left,
    right,
    comparisonScope: comparisonScope as ComparisonScope,
    subjects: subjects.length > 0 ? subjects : undefined,
  });
  const { sharedExecution } = assessment;
  const metric = chooseMetric(right, query.metricId);
  const answer = {
    left: summarize(left.run, left.report),
    right: summarize(right.run, right.report),
    comparability: { ...assessment, reasons: assessment.reasons.map(explainReason) },
  };
  if (assessment.comparabilityStatus === 'incompatible' || !metric) return answer;

  const [before, after] = await Promise.all([withTable(store, left), withTable(store, right)]);
  const pairing = new Pairing(before, after);
  const deciding = decidingMetricIds(right.plan);
  const differences = [];
  let flips: Flip[] = [];
  for (const { subjectId, leftVariantId, rightVariantId } of assessment.subjects) {
    const arms: [Arm, Arm] = [armOf(before, leftVariantId), armOf(after, rightVariantId)];
    const isSame = sharedExecution && leftVariantId === rightVariantId;
    for (const each of scoreMetrics(right.plan)) {
      const { difference, ...means } = await pairing.difference(arms, each);
      const { estimate, unitCount, plannedUnitCount } = estimateOf(difference);
      const own = await findFlips(subjectId, arms, each);
      const regressedSamples = own.filter(({ change }) => change === 'regressed').length;
      if (each.metricId === metric.metricId) flips = flips.concat(own);
      differences.push({
        subjectId,
        metric: each,
        ...means,
        // One set of calls says nothing about how a second set would differ.
        difference: isSame ? { estimate, unitCount, plannedUnitCount } : estimateOf(difference),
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
  const criteria = decision.decisionKind === 'comparison-family' ? decision.criteria : [decision];
  return questionsOf(plan)
    .filter((question) => criteria.some(({ analysisId }) => analysisId === question.analysisId))
    .map(({ metricId }) => metricId);
}

function armOf(result: Result, variantId: string): Arm {
  return { result, variant: result.plan.variants.findIndex((variant) => variant.variantId === variantId) };
}

/** As with a verdict, a claim must hold whatever the missing readings were. */
function changeOf({ worstCase, direction }: AnalysisResult): string {
  if (!worstCase || (worstCase.lower <= 0 && worstCase.upper >= 0)) return 'unclear';
  return worstCase.lower > 0 === (direction === 'higher-is-better') ? 'improved' : 'regressed';
}

async function findFlips(subjectId: string, [left, right]: [Arm, Arm], metric: ScoreMetric): Promise<Flip[]> {
  const [lefts, rights] = [new Scores(left.result, metric), new Scores(right.result, metric)];
  const flips: Flip[] = [];
  for (const [sample, sampleId] of right.result.table.sampleIds.entries()) {
    if (sample % SAMPLES_PER_TURN === 0) await systemRuntime.pause();
    const [before, after] = [lefts.of(sample, left.variant), rights.of(sample, right.variant)];
    const { change = 'unchanged' } = contrast(metric, before, after) ?? {};
    if (change !== 'unchanged')
      flips.push({ subjectId, sampleId, left: must(before.value), right: must(after.value), change });
  }
  return flips;
}
