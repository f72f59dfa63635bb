import {
  ListSamplesResponseSchema,
  type SamplePreview,
  SamplePreviewSchema,
  type SampleScore,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { describeCohorts } from '../../../views/cohorts.js';
import { countOf, formatCount, formatOf, uncorrectedNote } from '../../../views/numbers.js';
import { listKinds } from '../../../views/samples.js';
import { commandLine, targetFlags } from '../command-line.js';
import { readPages } from '../paging.js';
import { formatTable } from '../table.js';
import { note, paint, printJson } from '../terminal.js';
import { asJson, planOf, printBlocks, type ResultOptions, withResults } from './client.js';

interface SamplesOptions extends ResultOptions {
  metric?: string;
  treatment?: string;
  control?: string;
  only?: string;
  cohort?: string[];
  search?: string;
  gold?: boolean;
  order: string;
  limit: number;
}

export async function listSamples(runId: string, options: SamplesOptions): Promise<void> {
  const { metric: metricId, treatment, control, only: filter, cohort, search, gold, order, limit } = options;
  const query = {
    runId,
    metricId,
    treatmentVariantId: treatment,
    controlVariantId: control,
    filter,
    includeCohortIds: cohort,
    search,
    searchContent: gold,
    order,
  };
  const { listed, plan, previews } = await withResults(options, async (results, connection) => {
    const previews: SamplePreview[] = [];
    async function read(page: { pageSize: number; pageToken: string }) {
      const list = await results.listSamples({ ...query, ...page });
      const sampleIds = list.samples.map(({ sampleId }) => sampleId);
      if (gold) previews.push(...(await results.previewSamples({ runId, sampleIds })).previews);
      return list;
    }
    const [listed, plan] = await Promise.all([
      readPages(limit, read, ({ samples }) => samples),
      planOf(connection, runId),
    ]);
    return { listed, plan, previews };
  });
  if (options.json)
    return printJson({
      ...asJson(ListSamplesResponseSchema, listed),
      previews: gold && previews.map((preview) => asJson(SamplePreviewSchema, preview)),
    });

  const { samples, counts, metric, variantIds, treatmentVariantId, controlVariantId } = listed;
  const { total = 0, notCounted = 0 } = counts ?? {};
  const tallies = [
    ...listKinds(counts, metric !== undefined && controlVariantId !== undefined),
    ...(notCounted > 0 ? [{ kind: 'not counted', count: notCounted }] : []),
  ].map(({ kind, count }) => `${formatCount(count)} ${kind === 'failed' ? 'with a failure' : kind}`);
  const subject = [
    countOf(total, 'sample'),
    describeCohorts(query),
    metric && ` on ${metric.metricId}${metric.direction === 'lower-is-better' ? ' (lower is better)' : ''}`,
    uncorrectedNote(plan, metric?.metricId),
    metric && controlVariantId !== undefined && `, ${treatmentVariantId} against ${controlVariantId}`,
  ].filter(Boolean);
  const { score } = formatOf(plan, metric?.metricId);
  const rows = samples.map(({ sampleId, scores, change = '' }) => [
    sampleId,
    ...scores.map((own) => formatScore(own, score)),
    change === 'unchanged' ? '' : change,
  ]);
  const [heading, ...lines] = formatTable(
    ['Sample', ...variantIds.map((variantId) => `>${variantId}`), 'Change'],
    rows,
  ).split('\n');
  printBlocks([
    paint(`${subject.join('')}: ${tallies.join(', ')}.`),
    rows.length > 0 &&
      [heading, ...lines.flatMap((line, at) => [line, ...formatPreview(previews[at])])].join('\n'),
  ]);
  if (listed.nextPageToken) note('There are more; raise --limit.');
  if (samples[0])
    note(`To see one: ${commandLine('sample', runId, samples[0].sampleId, ...targetFlags(options))}`);
}

function formatPreview(preview: SamplePreview | undefined): string[] {
  if (!preview) return [];
  const parts = [{ variantId: 'Input', text: preview.input }, ...preview.outputs];
  return parts.map(({ variantId, text }) => `  ${paint(`${variantId}:`, 'dim')} ${paint(text)}`);
}

function formatScore({ status, value, code }: SampleScore, format: (value: number) => string): string {
  const standing = status.replace('-', ' ') + (code && status !== 'not-counted' ? `: ${code}` : '');
  if (value === undefined) return standing;
  return status === 'scored' ? format(value) : `${format(value)} (${standing})`;
}
