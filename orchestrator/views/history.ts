// What a contract's history says.

import type {
  HistoryEstimate,
  HistoryRun,
  Partition,
} from '../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../schemas/plan.js';
import { must } from '../core/plan/checks.js';
import { formatReason } from './comparison.js';
import { viewEstimate } from './estimate.js';
import { qualifierOf } from './numbers.js';

export const runsOf = ({ measurements }: Partition) => measurements.flatMap(({ runs }) => runs);

interface Entry extends HistoryRun {
  executionRunId: string;
  /** No later run of its partition scored the same calls. */
  isLatest: boolean;
  /** Its partition's last run before it that made other calls. */
  earlierRunId?: string;
}

/** Runs that follow each other within one partition. */
export interface Stretch<Own extends Partition = Partition> {
  partition: Own;
  /** The partition has earlier runs, from before a change that was undone. */
  isContinued: boolean;
  entries: Entry[];
}

const positionOf = ({ run }: HistoryRun) => `${run?.createTime} ${run?.runId}`;
const oldestFirst = (a: HistoryRun, b: HistoryRun) => (positionOf(a) < positionOf(b) ? -1 : 1);

/** Every run in the order of time, cut wherever the partition changes. */
export function listStretches<Own extends Partition>(partitions: Own[]): Stretch<Own>[] {
  const all = partitions.flatMap((partition) => {
    const entries = partition.measurements
      .flatMap(({ executionRunId, runs }) => {
        const latest = runs.findLast(({ comparabilityStatus }) => comparabilityStatus !== 'incompatible');
        return runs.map((run): Entry => ({ ...run, executionRunId, isLatest: run === latest }));
      })
      .sort(oldestFirst);
    for (const [at, entry] of entries.entries()) {
      const before = entries[at - 1];
      entry.earlierRunId =
        before?.executionRunId === entry.executionRunId ? before.earlierRunId : before?.run?.runId;
    }
    return entries.map((entry, at) => ({ partition, entry, isContinued: at > 0 }));
  });
  const stretches: Stretch<Own>[] = [];
  for (const { partition, entry, isContinued } of all.sort((a, b) => oldestFirst(a.entry, b.entry))) {
    const last = stretches.at(-1);
    if (last?.partition === partition) last.entries.push(entry);
    else stretches.push({ partition, isContinued, entries: [entry] });
  }
  return stretches;
}

/** One analysis, followed through the runs. */
export interface Series {
  analysisId?: string;
  /** The run's analysis with that id, or else the one that differs only by a variant's new name. */
  find(run: HistoryRun): HistoryEstimate | undefined;
}

const estimateOf = ({ estimates }: HistoryRun, analysisId: string | undefined) =>
  estimates.find((each) => each.analysisId === analysisId);

/** `runs` are oldest first. */
export function followSeries(runs: HistoryRun[], analysisId = leadingAnalysisId(runs)): Series {
  const latest = runs.findLast((run) => estimateOf(run, analysisId));
  const seriesId = latest && estimateOf(latest, analysisId)?.seriesId;
  const isRenamed = (each: HistoryEstimate) =>
    latest !== undefined && each.seriesId === seriesId && !estimateOf(latest, each.analysisId);
  return { analysisId, find: (run) => estimateOf(run, analysisId) ?? run.estimates.find(isRenamed) };
}

/** The latest run's deciding analysis: in a family, the criterion that last stood in the way. */
function leadingAnalysisId(runs: HistoryRun[]): string | undefined {
  const last = runs.findLast(({ estimates }) => estimates.length > 0);
  if (!last) return undefined;
  const unmet = runs.map((run) => estimateOf(last, run.criterionAnalysisId)).findLast(Boolean);
  const difference = last.estimates.find(({ controlVariantId }) => controlVariantId !== undefined);
  return (estimateOf(last, last.decisionAnalysisId) ?? unmet ?? difference ?? last.estimates[0])?.analysisId;
}

/** One analysis over the runs of a stretch, oldest first. */
export function viewStretch(plan: Plan, { entries }: Stretch, series: Series) {
  const latest = entries.map(series.find).findLast(Boolean);
  return {
    heading:
      (series.analysisId ?? 'Estimate') + qualifierOf(plan, latest?.metricId, latest?.estimate?.method),
    breakReasons: entries[0]?.breakReasons.map(formatReason) ?? [],
    // A notice lists fields by their paths. Where a break stands beside it, that says the same in words.
    notices: entries.flatMap(({ notices, breakReasons }) =>
      notices.map((notice) =>
        breakReasons.length > 0 ? notice.replace(/, since it differs in .*/s, '') : notice,
      ),
    ),
    rows: entries.map((entry) => viewRow(plan, entry, series)),
  };
}

function viewRow(plan: Plan, entry: Entry, series: Series) {
  const { executionRunId, isLatest, earlierRunId, comparabilityStatus, reasons } = entry;
  const view = (own?: HistoryEstimate) =>
    viewEstimate(
      plan,
      { metricId: own?.metricId, isDifference: own?.controlVariantId !== undefined },
      own?.estimate,
    );
  const shown = series.find(entry);
  const { analysisId = series.analysisId } = shown ?? {};
  const decidingId = entry.criterionAnalysisId ?? entry.decisionAnalysisId ?? analysisId;
  const deciding = estimateOf(entry, decidingId);
  const run = must(entry.run);
  return {
    run,
    ...view(shown),
    ...{ executionRunId, isLatest, earlierRunId, comparabilityStatus },
    reasons: reasons.map(formatReason),
    notes: [
      analysisId === series.analysisId ? '' : `as ${analysisId}`,
      decidingId === analysisId
        ? ''
        : `the verdict is on ${decidingId}${deciding ? `, at ${view(deciding).value}` : ''}`,
      executionRunId === run.runId ? '' : `one measurement with ${executionRunId}`,
    ].filter(Boolean),
  };
}
