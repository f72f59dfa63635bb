import {
  type CompareRunsResponse,
  CompareRunsResponseSchema,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import type { Plan } from '../../../../schemas/plan.js';
import { countOf, formatCount, formatOf } from '../../../views/numbers.js';
import { explainRows, SHARED_CALLS } from '../../../views/reuse.js';
import { readPages } from '../paging.js';
import { formatTable } from '../table.js';
import { paint, type Style } from '../terminal.js';
import { planOf, printBlocks, printMessage, type ResultOptions, withResults } from './client.js';
import { formatInterval, formatReason } from './format.js';

interface CompareOptions extends ResultOptions {
  metric?: string;
  pair?: string[];
  scope: string;
  limit: number;
}

const STANDINGS: Record<string, [Style, string]> = {
  compatible: ['green', 'were measured alike'],
  conditional: ['yellow', 'can be compared, with the reservations below'],
  incompatible: ['red', 'cannot be compared'],
};

/** Returns the exit code. */
export async function compare(
  leftRunId: string,
  rightRunId: string,
  options: CompareOptions,
): Promise<number> {
  const { metric: metricId, scope: comparisonScope, limit } = options;
  const query = { leftRunId, rightRunId, metricId, comparisonScope, subjects: options.pair?.map(parsePair) };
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
      formatRegressions(compared),
    ]);
  if (compared.comparability?.comparabilityStatus === 'incompatible') return 3;
  return regressionsOf(compared).length > 0 ? 1 : 0;
}

const regressionsOf = ({ differences }: CompareRunsResponse) =>
  differences.filter(({ deciding, change }) => deciding && change === 'regressed');

function formatRegressions(compared: CompareRunsResponse): string | false {
  const names = regressionsOf(compared).map(({ metric, subjectId }) => `${metric?.metricId} (${subjectId})`);
  return (
    names.length > 0 && `${paint('REGRESSION', 'red')}  ${paint(`B is worse than A on ${names.join(', ')}.`)}`
  );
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

function formatAssessment({ left, right, comparability, rows }: CompareRunsResponse): string {
  const { comparabilityStatus = '', reasons = [], sharedExecution } = comparability ?? {};
  const [style, standing] = STANDINGS[comparabilityStatus] ?? [];
  const lines = reasons.map(({ axis, summary, paths }) =>
    axis === 'evidence'
      ? `in ${paths.map((side) => (side === 'left' ? 'A' : 'B')).join(' and ')}, ${summary}`
      : formatReason({ summary, paths }),
  );
  return [
    `${paint(comparabilityStatus.toUpperCase(), style)}  ${paint(`A (${left?.runId}) and B (${right?.runId}) ${standing}.`)}`,
    ...lines.map((line) => paint(`  - ${line}`)),
    explainRows(rows),
    sharedExecution && SHARED_CALLS,
  ]
    .filter(Boolean)
    .join('\n');
}

function formatDifferences({ differences }: CompareRunsResponse, plan: Plan): string | false {
  const rows = differences.map(({ subjectId, metric, leftMean, rightMean, difference, change }) => {
    const format = formatOf(plan, metric?.metricId);
    return [
      `${metric?.metricId}${metric?.direction === 'lower-is-better' ? ' (lower is better)' : ''}`,
      subjectId,
      ...[leftMean, rightMean].map((mean) => (mean === undefined ? '-' : format.score(mean))),
      difference?.estimate === undefined ? '-' : format.difference(difference.estimate) + format.unit,
      formatInterval(difference, format.difference),
      formatCount(difference?.unitCount ?? 0),
      change.replace('-', ' '),
    ];
  });
  return (
    rows.length > 0 &&
    formatTable(['Metric', 'Variant', '>A', '>B', '>B - A', '95% interval', '>Pairs', 'Change'], rows)
  );
}

function formatFlips({ flips, differences, metricId }: CompareRunsResponse, plan: Plan): string | false {
  if (metricId === undefined) return false;
  const own = differences.filter(({ metric }) => metric?.metricId === metricId);
  const total = (field: 'regressedSamples' | 'improvedSamples') =>
    own.reduce((sum, each) => sum + each[field], 0);
  const [regressed, improved] = [total('regressedSamples'), total('improvedSamples')];
  const heading = paint(
    `On ${metricId}, ${countOf(regressed, 'score')} regressed and ${formatCount(improved)} improved.`,
  );
  if (flips.length === 0) return heading;
  const { score } = formatOf(plan, metricId);
  const rows = flips.map(({ sampleId, subjectId, left, right, change }) => [
    sampleId,
    subjectId,
    score(left),
    score(right),
    change,
  ]);
  const more = regressed + improved - flips.length;
  return [
    heading,
    formatTable(['Sample', 'Variant', '>A', '>B', 'Change'], rows),
    ...(more > 0 ? [paint(`and ${formatCount(more)} more; raise --limit`, 'dim')] : []),
  ].join('\n');
}
