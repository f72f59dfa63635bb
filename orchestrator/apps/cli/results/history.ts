import {
  GetContractHistoryResponseSchema,
  type Partition,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { assertKnown, must } from '../../../core/plan/checks.js';
import { INTERVAL_HEADING } from '../../../views/estimate.js';
import {
  followSeries,
  listStretches,
  runsOf,
  type Series,
  type Stretch,
  viewStretch,
} from '../../../views/history.js';
import { countOf } from '../../../views/numbers.js';
import { labelRun } from '../../../views/outcome.js';
import { formatTable } from '../table.js';
import { note, paint } from '../terminal.js';
import { planOf, printBlocks, printMessage, type ResultOptions, withResults } from './client.js';

interface HistoryOptions extends ResultOptions {
  analysis?: string;
  limit: number;
}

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
  const stretches = listStretches(
    found.partitions.map((partition, at) => ({ ...partition, plan: must(plans[at]) })),
  );
  const entries = stretches.flatMap((stretch) => stretch.entries);
  printBlocks(
    stretches.flatMap((stretch) =>
      formatStretch(
        stretch,
        analysis === undefined ? followSeries(stretch.entries) : followSeries(entries, analysis),
      ),
    ),
  );
  if (found.nextPageToken) note(`These are the latest ${runs.length} of ${countOf(found.runCount, 'run')}.`);
}

function formatStretch(stretch: Stretch<Partition & { plan: Plan }>, series: Series): string[] {
  const { heading, breakReasons, notices, rows: runs } = viewStretch(stretch.partition.plan, stretch, series);
  const rows = runs.map(({ run, value, interval, comparabilityStatus, reasons, notes }) => [
    run.runId,
    run.createTime.slice(0, 16).replace('T', ' '),
    run.contractVersion,
    value,
    interval,
    labelRun(run).label,
    notes.concat(reasons.length > 0 ? `${comparabilityStatus}: ${reasons.join('; ')}` : []).join('; '),
  ]);
  const breaks = [
    ...(breakReasons.length > 0 ? [paint('Not comparable with the run before it:', 'yellow')] : []),
    ...breakReasons.map((reason) => paint(`  - ${reason}`)),
    ...(stretch.isContinued ? ['Measured as earlier runs above were, and comparable with those.'] : []),
    ...notices.map((notice) => paint(notice, 'yellow')),
  ];
  return [
    breaks.join('\n'),
    formatTable(
      ['Run', 'Submitted (UTC)', 'Version', `>${heading}`, INTERVAL_HEADING, 'Verdict', 'Notes'],
      rows,
    ),
  ];
}
