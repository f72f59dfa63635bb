import {
  GetContractHistoryResponseSchema,
  type HistoryEstimate,
  type HistoryRun,
  type Partition,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { assertKnown, must } from '../../../core/plan/checks.js';
import { countOf, formatOf } from '../../../views/numbers.js';
import { formatTable } from '../table.js';
import { note, paint } from '../terminal.js';
import { planOf, printBlocks, printMessage, type ResultOptions, withResults } from './client.js';
import { formatInterval, formatReason } from './format.js';

interface HistoryOptions extends ResultOptions {
  analysis?: string;
  limit: number;
}

const runsOf = ({ measurements }: Partition) => measurements.flatMap(({ runs }) => runs);

export async function history(contractId: string, options: HistoryOptions): Promise<void> {
  const { analysis, limit, json } = options;
  const [found, plans] = await withResults(options, async (results, connection) => {
    const page = await results.getContractHistory({ contractId, pageSize: Math.min(limit, 2 ** 31) });
    const runIds = json ? [] : page.partitions.map((partition) => runsOf(partition)[0]?.run?.runId ?? '');
    return [page, await Promise.all(runIds.map((runId) => planOf(connection, runId)))] as const;
  });
  if (json) return printMessage(GetContractHistoryResponseSchema, found);
  for (const runId of found.damagedRunIds) note(`Run ${runId} is damaged, and is left out.`);
  const runs = found.partitions.flatMap(runsOf);
  if (runs.length === 0) return note(`The contract ${contractId} has no scored runs.`);
  if (analysis !== undefined) {
    const known = new Set(runs.flatMap(({ estimates }) => estimates.map(({ analysisId }) => analysisId)));
    assertKnown(analysis, [...known], 'analysis', ['--analysis']);
  }
  printBlocks(
    found.partitions.flatMap((partition, at) => formatPartition(partition, must(plans[at]), analysis)),
  );
  if (found.nextPageToken) note(`These are the latest ${runs.length} of ${countOf(found.runCount, 'run')}.`);
}

const leadingEstimate = ({ estimates, decisionAnalysisId }: HistoryRun): HistoryEstimate | undefined =>
  estimates.find(({ analysisId }) => analysisId === decisionAnalysisId) ??
  estimates.find(({ controlVariantId }) => controlVariantId !== undefined) ??
  estimates[0];

function formatPartition(partition: Partition, plan: Plan, analysisId: string | undefined): string[] {
  const runs = runsOf(partition);
  const name = analysisId ?? runs.map(leadingEstimate).findLast(Boolean)?.analysisId ?? 'Estimate';

  const rows = partition.measurements.flatMap(({ executionRunId, runs: own }) =>
    own.map((entry) => {
      const {
        runId = '',
        createTime = '',
        contractVersion = '',
        status = '',
        decisionStatus,
        verdict,
      } = entry.run ?? {};
      const { metricId, controlVariantId, estimate } =
        entry.estimates.find((each) => each.analysisId === name) ?? {};
      const { score, difference, unit } = formatOf(plan, metricId);
      const [format, suffix] = controlVariantId === undefined ? [score, ''] : [difference, unit];
      const notes = [
        entry.decisionAnalysisId &&
          entry.decisionAnalysisId !== name &&
          `the verdict is on ${entry.decisionAnalysisId}`,
        executionRunId !== runId && `one measurement with ${executionRunId}`,
        entry.reasons.length > 0 &&
          `${entry.comparabilityStatus}: ${entry.reasons.map(formatReason).join('; ')}`,
      ];
      return [
        runId,
        createTime.slice(0, 16).replace('T', ' '),
        contractVersion,
        estimate?.estimate === undefined ? '-' : format(estimate.estimate) + suffix,
        formatInterval(estimate, format),
        status !== 'completed' ? status : decisionStatus === 'not-decided' ? 'no verdict' : (verdict ?? ''),
        notes.filter(Boolean).join('; '),
      ];
    }),
  );
  const breaks = [
    ...(partition.breakReasons.length > 0 ? [paint('Not comparable with the run before it:', 'yellow')] : []),
    ...partition.breakReasons.map((reason) => paint(`  - ${formatReason(reason)}`)),
    ...runs.flatMap(({ notices }) => notices.map((notice) => paint(notice, 'yellow'))),
  ];
  return [
    breaks.join('\n'),
    formatTable(['Run', 'Submitted (UTC)', 'Version', `>${name}`, '95% interval', 'Verdict', 'Notes'], rows),
  ];
}
