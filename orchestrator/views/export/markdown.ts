// A comment for a pull request, which has to stay short whatever the size of the run.

import type { Plan } from '../../../schemas/plan.js';
import type { Report } from '../../../schemas/report.js';
import { datasetVersionOf } from '../../core/plan/dataset-version.js';
import type { Result } from '../../platform/results/result.js';
import { listSamples } from '../../platform/results/samples.js';
import { describeSamples } from '../coverage.js';
import { INTERVAL_HEADING } from '../estimate.js';
import { FAILURE_HEADINGS, failureCells, listFailures } from '../failures.js';
import { viewLabelTables } from '../labels.js';
import { countOf, formatCount, formatOf, uncorrectedNote } from '../numbers.js';
import { explainOutcome } from '../outcome.js';
import { viewRanking } from '../ranking.js';
import { explainSources } from '../reuse.js';
import { listScores } from '../scores.js';
import { viewTallies } from '../tallies.js';
import { excerpts, type Gold } from './writer.js';

const SHOWN = { scores: 40, failures: 10, regressions: 10, withGold: 3, excerpts: 6 };
/**
 * In characters, after escaping. GitHub refuses a comment of over 65,536. All the tables and paragraphs fit
 * together, and excerpts get the room that is left.
 */
const LENGTHS = { comment: 65_000, table: 10_000, paragraph: 6000, line: 1500, cell: 400 };

export async function* writeMarkdown(result: Result, gold?: Gold): AsyncGenerator<string> {
  const { plan, report } = result;
  const { contractId, contractVersion, dataset } = plan;
  const { label, sentences } = explainOutcome(plan, report);
  const footer = plain(
    `Run ${report.runId}: ${describeSamples(plan, report)} of ${dataset.datasetId} ${datasetVersionOf({ dataset })}.`,
  );
  const regressions = await formatRegressions(result, gold);
  let text = joined([
    `## ${label}: ${plain(`${contractId} ${contractVersion}`)}`,
    paragraph(sentences),
    paragraph(explainSources(plan, report)),
    formatRanking(plan, report),
    formatScores(plan, report),
    formatFailures(report),
    regressions.summary,
  ]);
  const tallies = [...viewLabelTables(plan, report), ...viewTallies(plan, report)].map(
    ({ title, headings, rows }) => joined([paragraph([title]), table(headings, rows, rows.length)]),
  );
  for (const example of [...tallies, ...regressions.examples])
    if (text.length + example.length + footer.length <= LENGTHS.comment) text = joined([text, example]);
  yield `${joined([text, footer])}\n`;
}

const joined = (blocks: (string | undefined)[]) => blocks.filter(Boolean).join('\n\n');

function formatRanking(plan: Plan, report: Report): string | undefined {
  const ranking = viewRanking(plan, report);
  return (
    ranking &&
    joined([table(ranking.headings, ranking.rows, ranking.rows.length), plain(ranking.legend.join(' '))])
  );
}

function formatScores(plan: Plan, report: Report): string {
  const rows = listScores(plan, report).flatMap(({ name, isLowerBetter, rows: own }) =>
    own.map(({ label, value, interval, counts, isDeciding, isWorse }) => [
      name + (isLowerBetter ? ' (lower is better)' : ''),
      label + (isDeciding ? ' (decides)' : isWorse ? ' (worse)' : ''),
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

function formatFailures(report: Report): string {
  const failures = listFailures(report);
  const rows = failures.slice(0, SHOWN.failures).map(failureCells);
  return table(FAILURE_HEADINGS, rows, failures.length);
}

async function formatRegressions(
  result: Result,
  gold: Gold | undefined,
): Promise<{ summary?: string; examples: string[] }> {
  const listed = await listSamples(result, { filter: 'regressed', pageSize: SHOWN.regressions });
  const { samples, counts, metric, treatmentVariantId, controlVariantId } = listed;
  if (!metric || controlVariantId === undefined || counts.regressed + counts.improved === 0)
    return { examples: [] };
  const pair = [controlVariantId, treatmentVariantId];
  const { score } = formatOf(result.plan, metric.metricId);
  const rows = samples.map(({ sampleId, scores }) => [
    sampleId,
    ...pair.map((variantId) => score(scores.find((own) => own.variantId === variantId)?.value ?? NaN)),
  ]);
  const summary = joined([
    paragraph([
      `On ${metric.metricId}${uncorrectedNote(result.plan, metric.metricId)}, ${treatmentVariantId} does worse than ${controlVariantId} on ${countOf(counts.regressed, 'sample')}, and better on ${formatCount(counts.improved)}.`,
    ]),
    table(['Regressed sample', ...pair.map((variantId) => `>${variantId}`)], rows, counts.regressed),
  ]);
  const examples: string[] = [];
  if (!gold) return { summary, examples };
  const variants = pair.map((variantId) =>
    result.plan.variants.findIndex((each) => each.variantId === variantId),
  );
  for (const { sampleId } of samples.slice(0, SHOWN.withGold)) {
    const parts = excerpts(await gold(result.table.sampleIds.indexOf(sampleId)), variants).slice(
      0,
      SHOWN.excerpts,
    );
    examples.push(
      joined([
        `### ${plain(sampleId)}`,
        ...parts.flatMap(({ label, text }) => [plain(`${label}:`), fenced(text)]),
      ]),
    );
  }
  return { summary, examples };
}

/** A heading that starts with ">" aligns its column to the right. */
function table(headings: string[], rows: string[][], total: number): string {
  if (rows.length === 0) return '';
  const line = (cells: string[]) => `| ${cells.map((cell) => plain(cell, LENGTHS.cell)).join(' | ')} |`;
  const rule = `| ${headings.map((heading) => (heading.startsWith('>') ? '--:' : '---')).join(' | ')} |`;
  let [text, shown] = [`${line(headings.map((heading) => heading.replace(/^>/, '')))}\n${rule}`, 0];
  for (const next of rows.map(line)) {
    if (text.length + next.length > LENGTHS.table) break;
    text += `\n${next}`;
    shown++;
  }
  return total > shown ? joined([text, `And ${formatCount(total - shown)} more.`]) : text;
}

/** One line that shows as it is: no markup, link or mention. */
function plain(text: string, length = LENGTHS.line): string {
  const escaped = text
    .replace(/[\p{Cc}\u2028\u2029]/gu, ' ')
    .replace(/[\\`*_[\]<>|&~$]|(?<=:)\/|(?<=www)\./gi, '\\$&')
    .replace(/[@#]/g, '\\$&&#8203;');
  if (escaped.length <= length) return escaped;
  // It is cut before it is escaped, so that no escape is cut in two.
  const end = Math.floor((0.9 * text.length * length) / escaped.length);
  return plain(`${text.slice(0, end).toWellFormed()}…`, length);
}

/** As in `plain`, where the start of a line could also open a list or a code block. */
function paragraph(sentences: string[]): string {
  return plain(sentences.join(' ').trim(), LENGTHS.paragraph).replace(/^(\d*)([-+.)=])/, '$1\\$2');
}

function fenced(text: string): string {
  const fence = '`'.repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}text\n${text}\n${fence}`;
}
