// A comment for a pull request, which has to stay short whatever the size of the run.

import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { datasetVersionOf } from '../../core/plan/dataset-version.js';
import type { Result } from '../../platform/results/result.js';
import { listSamples } from '../../platform/results/samples.js';
import { explainFailure } from '../causes.js';
import { INTERVAL_HEADING } from '../estimate.js';
import { countOf, formatCount, formatOf } from '../numbers.js';
import { explainOutcome } from '../outcome.js';
import { explainReuse } from '../reuse.js';
import { listScores } from '../scores.js';
import { excerpts, type Gold } from './writer.js';

const SHOWN = { scores: 40, failures: 10, regressions: 10, withGold: 3, excerpts: 6 };

export async function* writeMarkdown(result: Result, gold?: Gold): AsyncGenerator<string> {
  const { plan, report } = result;
  const { contractId, contractVersion, dataset } = plan;
  const { label, sentences } = explainOutcome(plan, report);
  const footer = `Run ${report.runId}: ${countOf(dataset.sampleCount, 'sample')} of ${dataset.datasetId} ${datasetVersionOf({ dataset })}.`;
  const blocks = [
    `## ${label}: ${plain(`${contractId} ${contractVersion}`)}`,
    paragraph(sentences.join(' ')),
    paragraph(explainReuse(report).join(' ')),
    formatScores(plan, report),
    formatFailures(report),
    ...(await formatRegressions(result, gold)),
    plain(footer),
  ];
  yield `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function formatScores(plan: Plan, report: Report): string {
  const rows = listScores(plan, report).flatMap(({ name, isLowerBetter, rows: own }) =>
    own.map(({ label, value, interval, counts, isDeciding }) => [
      name + (isLowerBetter ? ' (lower is better)' : ''),
      label + (isDeciding ? ' (decides)' : ''),
      value,
      interval,
      counts ? `${formatCount(counts.scored)} of ${formatCount(counts.planned)}` : '',
      counts ? formatCount(counts.failed) : '',
    ]),
  );
  return table(
    ['Metric', 'Variant', '>Score', INTERVAL_HEADING, '>Scored', '>Failed'],
    rows.slice(0, SHOWN.scores),
    rows.length,
  );
}

function formatFailures({ failures }: Report): string {
  const rows = failures
    .slice(0, SHOWN.failures)
    .map((failure) => [
      formatCount(failure.count),
      failure.variantId,
      explainFailure(failure),
      failure.exampleSampleId,
    ]);
  return table(['>Failures', 'Variant', 'Cause', 'Example'], rows, failures.length);
}

async function formatRegressions(result: Result, gold: Gold | undefined): Promise<string[]> {
  const listed = await listSamples(result, { filter: 'regressed', pageSize: SHOWN.regressions });
  const { samples, counts, metric, treatmentVariantId, controlVariantId, variantIds } = listed;
  if (!metric || controlVariantId === undefined || counts.regressed + counts.improved === 0) return [];
  const pair = [controlVariantId, treatmentVariantId];
  const variants = pair.map((variantId) => variantIds.indexOf(variantId));
  const { score } = formatOf(result.plan, metric.metricId);
  const rows = samples.map(({ sampleId, scores }) => [
    sampleId,
    ...variants.map((variant) => score(scores[variant]?.value ?? NaN)),
  ]);
  const blocks = [
    plain(
      `On ${metric.metricId}, ${treatmentVariantId} does worse than ${controlVariantId} on ${countOf(counts.regressed, 'sample')}, and better on ${formatCount(counts.improved)}.`,
    ),
    table(['Regressed sample', ...pair.map((variantId) => `>${variantId}`)], rows, counts.regressed),
  ];
  if (!gold) return blocks;
  for (const { sampleId } of samples.slice(0, SHOWN.withGold)) {
    const parts = excerpts(await gold(result.table.sampleIds.indexOf(sampleId)), variants).slice(
      0,
      SHOWN.excerpts,
    );
    blocks.push(
      `### ${plain(sampleId)}`,
      ...parts.flatMap(({ label, text }) => [plain(`${label}:`), fenced(text)]),
    );
  }
  return blocks;
}

/** A heading that starts with ">" aligns its column to the right. */
function table(headings: string[], rows: string[][], total: number): string {
  if (rows.length === 0) return '';
  const line = (cells: string[]) => `| ${cells.join(' | ')} |`;
  return [
    line(headings.map((heading) => plain(heading.replace(/^>/, '')))),
    line(headings.map((heading) => (heading.startsWith('>') ? '--:' : '---'))),
    ...rows.map((cells) => line(cells.map(plain))),
    ...(total > rows.length ? ['', `And ${formatCount(total - rows.length)} more.`] : []),
  ].join('\n');
}

/** One line that shows as it is: no markup, link or mention. */
function plain(text: string): string {
  return text
    .replace(/[\p{Cc}\u2028\u2029]/gu, ' ')
    .replace(/[\\`*_[\]<>|&~$]|(?<=:)\/|(?<=www)\./gi, '\\$&')
    .replace(/[@#]/g, '\\$&&#8203;');
}

/** As in `plain`, where the start of a line could also open a list or a code block. */
function paragraph(text: string): string {
  return plain(text.trim()).replace(/^(\d*)([-+.)=])/, '$1\\$2');
}

function fenced(text: string): string {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}text\n${text}\n${fence}`;
}
