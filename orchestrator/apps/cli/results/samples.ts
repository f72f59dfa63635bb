import {
  ListSamplesResponseSchema,
  type SampleScore,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { countOf, formatCount, formatOf } from '../../../views/numbers.js';
import { commandLine, targetFlags } from '../command-line.js';
import { readPages } from '../paging.js';
import { formatTable } from '../table.js';
import { note, paint } from '../terminal.js';
import { planOf, printBlocks, printMessage, type ResultOptions, withResults } from './client.js';

interface SamplesOptions extends ResultOptions {
  metric?: string;
  treatment?: string;
  control?: string;
  only?: string;
  search?: string;
  order: string;
  limit: number;
}

export async function listSamples(runId: string, options: SamplesOptions): Promise<void> {
  const { metric: metricId, treatment, control, only: filter, search, order, limit } = options;
  const query = {
    runId,
    metricId,
    treatmentVariantId: treatment,
    controlVariantId: control,
    filter,
    search,
    order,
  };
  const [listed, plan] = await withResults(
    options,
    async (results, connection) =>
      [
        await readPages(
          limit,
          (page) => results.listSamples({ ...query, ...page }),
          ({ samples }) => samples,
        ),
        await planOf(connection, runId),
      ] as const,
  );
  if (options.json) return printMessage(ListSamplesResponseSchema, listed);

  const { samples, counts, metric, variantIds, treatmentVariantId, controlVariantId } = listed;
  const { total = 0, regressed = 0, improved = 0, unchanged = 0, failed = 0, notCounted = 0 } = counts ?? {};
  const tallies = {
    ...(metric && controlVariantId !== undefined && { regressed, improved, unchanged }),
    'with a failure': failed,
    ...(notCounted > 0 && { 'not counted': notCounted }),
  };
  const subject = [
    countOf(total, 'sample'),
    metric && ` on ${metric.metricId}${metric.direction === 'lower-is-better' ? ' (lower is better)' : ''}`,
    metric && controlVariantId !== undefined && `, ${treatmentVariantId} against ${controlVariantId}`,
  ].filter(Boolean);
  const { score } = formatOf(plan, metric?.metricId);
  const rows = samples.map(({ sampleId, scores, change = '' }) => [
    sampleId,
    ...scores.map((own) => formatScore(own, score)),
    change === 'unchanged' ? '' : change,
  ]);
  printBlocks([
    paint(
      `${subject.join('')}: ${Object.entries(tallies)
        .map(([what, count]) => `${formatCount(count)} ${what}`)
        .join(', ')}.`,
    ),
    rows.length > 0 &&
      formatTable(['Sample', ...variantIds.map((variantId) => `>${variantId}`), 'Change'], rows),
  ]);
  if (listed.nextPageToken) note('There are more; raise --limit.');
  if (samples[0])
    note(`To see one: ${commandLine('sample', runId, samples[0].sampleId, ...targetFlags(options))}`);
}

function formatScore({ status, value, code }: SampleScore, format: (value: number) => string): string {
  const standing = status.replace('-', ' ') + (code && status !== 'not-counted' ? `: ${code}` : '');
  if (value === undefined) return standing;
  return status === 'scored' ? format(value) : `${format(value)} (${standing})`;
}
