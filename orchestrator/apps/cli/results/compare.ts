import {
  type CompareRunsResponse,
  CompareRunsResponseSchema,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import type { Plan } from '../../../../schemas/plan.js';
import { describeCohorts } from '../../../views/cohorts.js';
import { viewComparability, viewDifference, viewFlips } from '../../../views/comparison.js';
import { INTERVAL_HEADING } from '../../../views/estimate.js';
import { formatCount } from '../../../views/numbers.js';
import { readPages } from '../paging.js';
import { formatTable } from '../table.js';
import { paint, type Style } from '../terminal.js';
import { planOf, printBlocks, printMessage, type ResultOptions, withResults } from './client.js';

interface CompareOptions extends ResultOptions {
  metric?: string;
  pair?: string[];
  scope: string;
  limit: number;
}

const COLOURS: Record<string, Style> = { compatible: 'green', conditional: 'yellow', incompatible: 'red' };

/** Returns the exit code. */
export async function compare(
  leftRunId: string,
  rightRunId: string,
  options: CompareOptions,
): Promise<number> {
  const { metric: metricId, scope: comparisonScope, limit } = options;
  const subjects = options.pair?.map(parsePair);
  const query = { leftRunId, rightRunId, metricId, comparisonScope, subjects, withFailures: true };
  const [compared, plan] = await withResults(
    options,
    async (results, connection) =>
      [
        await readPages(
          limit,
          (page) => results.compareRuns({ ...query, ...page }),
          ({ flips }) => flips,
        ),
        await planOf(connection, rightRunId),
      ] as const,
  );
  if (options.json) printMessage(CompareRunsResponseSchema, compared);
  else
    printBlocks([
      formatAssessment(compared),
      formatDifferences(compared, plan),
      formatFlips(compared, plan),
      formatConclusion(compared),
    ]);
  if (compared.comparability?.comparabilityStatus === 'incompatible') return 3;
  return findDeciding(compared, 'regressed') ? 1 : explainUnknown(compared) ? 3 : 0;
}

/** Their names, or empty. */
const findDeciding = ({ differences }: CompareRunsResponse, wanted: string, isWithinRun = false) =>
  differences
    .filter(({ difference }) => (difference?.reasonCode === 'analysis-only-within-run') === isWithinRun)
    .filter(({ deciding, change }) => deciding && change === wanted)
    .map((row) => `${row.metric?.metricId}${describeCohorts(row)} (${row.subjectId})`)
    .join(', ');

function formatConclusion(compared: CompareRunsResponse): string {
  const [regressed, unknown] = [findDeciding(compared, 'regressed'), explainUnknown(compared)];
  if (regressed) return `${paint('REGRESSION', 'red')}  ${paint(`B is worse than A on ${regressed}.`)}`;
  return unknown && `${paint('NO VERDICT', 'yellow')}  ${paint(unknown)}`;
}

/** Empty if every deciding change is known. */
function explainUnknown(compared: CompareRunsResponse): string {
  const [unseen, withinRun] = [findDeciding(compared, 'unknown'), findDeciding(compared, 'unknown', true)];
  return [
    unseen &&
      `A regression on ${unseen} could have gone unseen: scores are missing, most are at their cap, or there is no interval.`,
    withinRun &&
      `${withinRun} can be compared only within one run. Run B's contract with one variant and --baseline ${compared.left?.runId}; add --from ${compared.right?.runId} to repeat no call.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function parsePair(text: string) {
  const [, leftVariantId, rightVariantId] = text.match(/^(.+?)=(.+)$/s) ?? [];
  if (!leftVariantId || !rightVariantId)
    refuse(['--pair'], `is "${text}"; name a variant of each run, as in old=new`);
  return {
    subjectId: leftVariantId === rightVariantId ? leftVariantId : text,
    leftVariantId,
    rightVariantId,
  };
}

function formatAssessment(compared: CompareRunsResponse): string {
  const { status, sentence, reasons, notes } = viewComparability(compared);
  return [
    `${paint(status.toUpperCase(), COLOURS[status])}  ${paint(sentence)}`,
    ...reasons.map((reason) => paint(`  - ${reason}`)),
    ...notes,
  ].join('\n');
}

function formatDifferences({ differences }: CompareRunsResponse, plan: Plan): string | false {
  const rows = differences.map((row) => {
    const { name, isLowerBetter, left, right, value, interval, pairs } = viewDifference(plan, row);
    const metric = name + (isLowerBetter ? ' (lower is better)' : '');
    const failed = row.failedSamples > 0 ? formatCount(row.failedSamples) : '';
    return [metric, row.subjectId, left, right, value, interval, pairs, row.change.replace('-', ' '), failed];
  });
  return (
    rows.length > 0 &&
    formatTable(
      ['Metric', 'Variant', '>A', '>B', '>B - A', INTERVAL_HEADING, '>Pairs', 'Change', '>Newly failed'],
      rows,
    )
  );
}

function formatFlips(compared: CompareRunsResponse, plan: Plan): string | false {
  if (compared.metricId === undefined) return false;
  const { sentence, total, rows } = viewFlips(plan, compared);
  if (rows.length === 0) return paint(sentence);
  const more = total - rows.length;
  return [
    paint(sentence),
    formatTable(
      ['Sample', 'Variant', '>A', '>B', 'Change'],
      rows.map(({ sampleId, subjectId, left, right, change }) => [sampleId, subjectId, left, right, change]),
    ),
    ...(more > 0 ? [paint(`and ${formatCount(more)} more; raise --limit`, 'dim')] : []),
  ].join('\n');
}
