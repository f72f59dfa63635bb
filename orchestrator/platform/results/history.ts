import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { assessComparability } from '../../core/comparability.js';
import { must } from '../../core/plan/checks.js';
import { undefinedIfDamaged } from '../../store/errors.js';
import { readDocument } from '../runs/documents.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { type PageRequest, refusePageToken, sizeOfPage } from '../runs/paging.js';
import type { IndexedRun } from '../runs/run-index.js';
import { breakingNotices, predecessors } from '../runs/versions.js';
import { estimateOf } from './estimate.js';
import { explainReason } from './reasons.js';

const PAGE_SIZES = { byDefault: 200, max: 2000 };
const RUNS_AT_ONCE = 32;

type ScoredRun = Required<IndexedRun>;
interface Documents {
  plan: Plan;
  report: Report;
}

/** The run list says which runs belong together, so only the plans and reports of one page are read. */
export async function contractHistory(
  { store, index }: Orchestrator,
  tenant: string,
  { contractId, pageSize, pageToken }: PageRequest & { contractId: string },
) {
  const all = await index.ofContract(tenant, contractId);
  const runs = all.filter((run): run is ScoredRun => run.lineage !== undefined);
  const end = pageToken ? runs.findIndex((run) => tokenOf(run) === pageToken) : runs.length;
  if (end < 0) refusePageToken();
  const start = Math.max(0, end - sizeOfPage(pageSize, PAGE_SIZES));

  const planOf = once((digest: string) => readDocument(store, tenant, digest).catch(undefinedIfDamaged));
  const documentsOf = async ({ summary, lineage }: ScoredRun): Promise<Documents | undefined> => {
    const [plan, report] = await Promise.all([
      planOf(summary.planDigest),
      readDocument<Report>(store, tenant, lineage.reportDigest).catch(undefinedIfDamaged),
    ]);
    return plan && report && { plan, report };
  };
  async function firstSound(candidates: ScoredRun[]): Promise<Documents | undefined> {
    for (const run of candidates) {
      const documents = await documentsOf(run);
      if (documents) return documents;
    }
    return undefined;
  }
  const anchorOf = once((partitionId: string) =>
    firstSound(runs.filter(({ lineage }) => lineage.partitionId === partitionId)),
  );
  const partitionStarts = firstPositions(runs, ({ lineage }) => lineage.partitionId);
  const versionStarts = firstPositions(runs, ({ summary }) => summary.contractVersion);
  const measurementOf = joinMeasurements(runs);
  const earlierVersions = predecessors(all);

  async function describe(run: ScoredRun) {
    const { summary, lineage } = run;
    const [first, own] = await Promise.all([anchorOf(lineage.partitionId), documentsOf(run)]);
    if (!first || !own) return { summary, lineage };
    const isNewVersion = runs[must(versionStarts.get(summary.contractVersion))] === run;
    const earlier = isNewVersion ? earlierVersions.get(summary.contractVersion) : undefined;
    const before = earlier && (await planOf(earlier.planDigest));
    const notices = before ? breakingNotices(before, own.plan) : [];
    return {
      summary,
      lineage,
      entry: { run: summary, ...resultsOf(own), ...standingOf(first, own), notices },
    };
  }

  type Entry = NonNullable<Awaited<ReturnType<typeof describe>>['entry']>;
  const damagedRunIds: string[] = [];
  const partitions = new Map<string, Map<string, Entry[]>>();
  for (let at = start; at < end; at += RUNS_AT_ONCE) {
    const batch = runs.slice(at, Math.min(end, at + RUNS_AT_ONCE));
    for (const { summary, lineage, entry } of await Promise.all(batch.map(describe))) {
      if (!entry) {
        damagedRunIds.push(summary.runId);
        continue;
      }
      const measurements = partitions.get(lineage.partitionId) ?? new Map<string, Entry[]>();
      const measurementId = measurementOf(lineage.measurementId);
      measurements.set(measurementId, [...(measurements.get(measurementId) ?? []), entry]);
      partitions.set(lineage.partitionId, measurements);
    }
  }

  const ordered = [...partitionStarts].filter(([partitionId]) => partitions.has(partitionId));
  return {
    partitions: await Promise.all(
      ordered.map(async ([partitionId, first]) => ({
        partitionId,
        breakReasons: breakBetween(
          await firstSound(runs.slice(0, first).reverse()),
          await anchorOf(partitionId),
        ),
        measurements: [...must(partitions.get(partitionId))].map(([executionRunId, own]) => ({
          executionRunId,
          runs: own,
        })),
      })),
    ),
    nextPageToken: start > 0 ? tokenOf(must(runs[start])) : '',
    runCount: runs.length,
    damagedRunIds,
  };
}

const tokenOf = ({ summary }: ScoredRun) => Buffer.from(summary.runId).toString('base64url');

function once<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const known = new Map<Key, Value>();
  return (key) => known.get(key) ?? must(known.set(key, compute(key)).get(key));
}

/** Runs that share any call, directly or through others, are one measurement. */
function joinMeasurements(runs: ScoredRun[]): (runId: string) => string {
  const parents = new Map<string, string>();
  const rootOf = (runId: string): string => {
    let root = runId;
    while (parents.has(root)) root = must(parents.get(root));
    return root;
  };
  for (const { lineage } of runs) {
    for (const originId of lineage.otherOriginIds ?? []) {
      const [first, other] = [rootOf(lineage.measurementId), rootOf(originId)];
      if (first !== other) parents.set(other, first);
    }
  }
  return rootOf;
}

function firstPositions(runs: ScoredRun[], keyOf: (run: ScoredRun) => string): Map<string, number> {
  const positions = new Map<string, number>();
  for (const [position, run] of runs.entries())
    if (!positions.has(keyOf(run))) positions.set(keyOf(run), position);
  return positions;
}

function resultsOf({ plan, report }: Documents) {
  const estimates = plan.analyses
    .flatMap((spec): { analysisId: string }[] => ('members' in spec ? spec.members : [spec]))
    .flatMap(({ analysisId }) => {
      const result = report.analyses[analysisId];
      if (!result) return [];
      const { metricId, direction, variantId, controlVariantId } = result;
      return { analysisId, metricId, direction, variantId, controlVariantId, estimate: estimateOf(result) };
    });
  return { estimates, decisionAnalysisId: report.decision?.analysisId };
}

/** What falls short in the partition's first run is that run's own affair. */
function standingOf(first: Documents, own: Documents) {
  const reasons = assessComparability({ left: first, right: own }).reasons.flatMap((reason) => {
    if (reason.axis !== 'evidence') return reason.axis === 'design' ? reason : [];
    return reason.paths.includes('right') ? { ...reason, paths: [] } : [];
  });
  return { comparabilityStatus: reasons[0]?.severity ?? 'compatible', reasons: reasons.map(explainReason) };
}

function breakBetween(left: Documents | undefined, right: Documents | undefined) {
  if (!left || !right) return [];
  return assessComparability({ left, right })
    .reasons.filter(({ axis, severity }) => axis === 'design' && severity === 'incompatible')
    .map(explainReason);
}
