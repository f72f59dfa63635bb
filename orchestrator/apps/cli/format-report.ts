import type { Plan } from '../../../schemas/plan.js';
import type { Report, StageUsage } from '../../../schemas/report.js';
import { viewCalls } from '../../views/calls.js';
import { viewCohorts } from '../../views/cohorts.js';
import { describeSamples } from '../../views/coverage.js';
import { INTERVAL_HEADING } from '../../views/estimate.js';
import { FAILURE_HEADINGS, failureCells, listFailures } from '../../views/failures.js';
import { viewLabelTables } from '../../views/labels.js';
import { countOf, formatCount, formatDuration } from '../../views/numbers.js';
import { explainOutcome, type OutcomeKind } from '../../views/outcome.js';
import { viewRanking } from '../../views/ranking.js';
import { explainSources } from '../../views/reuse.js';
import { listScores } from '../../views/scores.js';
import { viewTallies } from '../../views/tallies.js';
import { viewUsage } from '../../views/usage.js';
import { formatTable, type TableRow } from './table.js';
import { paint, type Style } from './terminal.js';

export const SHOWN = { metrics: 12, cohorts: 12, failures: 5, messageLength: 300 };
const COLOURS = { passed: 'green', blocked: 'red', undecided: 'yellow', failed: 'red' } satisfies Record<
  OutcomeKind,
  Style
>;

/** `messages` are the services' own, in the order of the report's failures. */
export function formatReport(
  plan: Plan,
  report: Report,
  messages: readonly (string | undefined)[] = [],
): string {
  const { kind, label, sentences } = explainOutcome(plan, report);
  const indent = ' '.repeat(label.length + 2);
  const verdict = `${paint(label, ['bold', COLOURS[kind]])}  ${[...sentences, ...explainSources(plan, report)].map((text) => paint(text)).join(`\n${indent}`)}`;
  const scores = listScores(plan, report);
  return [
    verdict,
    formatRanking(plan, report),
    formatScores(scores),
    ...[...viewLabelTables(plan, report), ...viewTallies(plan, report)].map(
      ({ title, headings, rows }) => `${paint(title)}\n${formatTable(headings, rows)}`,
    ),
    formatCohorts(plan, report, scores[0]?.metricId),
    formatCalls(plan, report),
    formatFailures(report, messages),
    formatFooter(plan, report),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function andMore(items: unknown[], shown: number, noun: string): string {
  return items.length > shown
    ? `\n${paint(`and ${countOf(items.length - shown, `more ${noun}`)}; see --json`, 'dim')}`
    : '';
}

function formatRanking(plan: Plan, report: Report): string {
  const ranking = viewRanking(plan, report);
  if (!ranking) return '';
  const { headings, rows, legend } = ranking;
  return [formatTable(headings, rows), ...legend.map((sentence) => paint(sentence, 'dim'))].join('\n');
}

function formatScores(scores: ReturnType<typeof listScores>): string {
  if (scores.length === 0) return '';
  const rows = scores.slice(0, SHOWN.metrics).flatMap(({ name, isLowerBetter, rows }) =>
    rows.map(({ label, value, interval, counts, isDeciding, isWorse }, at): TableRow => {
      const metric = at === 0 ? name + (isLowerBetter ? ' (lower is better)' : '') : '';
      const tally = counts ? [counts.planned, counts.scored, counts.failed].map(formatCount) : [];
      return {
        cells: [
          isDeciding ? '>' : '',
          metric,
          label + (isWorse ? ' (worse)' : ''),
          value,
          interval,
          ...tally,
        ],
        style: isDeciding ? 'bold' : isWorse ? 'yellow' : undefined,
      };
    }),
  );
  const headings = ['', 'Metric', 'Variant', '>Score', INTERVAL_HEADING, '>Planned', '>Scored', '>Failed'];
  return formatTable(headings, rows) + andMore(scores, SHOWN.metrics, 'metric');
}

function formatCohorts(plan: Plan, report: Report, metricId = ''): string {
  const { title, variantIds, rows } = viewCohorts(plan, report, metricId);
  if (rows.length === 0) return '';
  const shown = rows.slice(0, SHOWN.cohorts).map(({ cohortId, cells }) => [cohortId, ...cells]);
  const headings = [title, ...variantIds.map((variantId) => `>${variantId}`)];
  return formatTable(headings, shown) + andMore(rows, SHOWN.cohorts, 'cohort');
}

function formatCalls(plan: Plan, report: Report): string {
  const { variants, rest, scoringNote } = viewCalls(plan, report);
  const rows = variants.map(
    ({ variantId, coverage: { planned, succeeded, failed }, latencyMs, rateLimitedMs, usage }) => [
      variantId,
      ...[planned, succeeded, failed].map(formatCount),
      planned > succeeded + failed ? formatCount(planned - succeeded - failed) : '',
      ...(latencyMs ? [latencyMs.p50, latencyMs.p95].map(formatDuration) : ['', '']),
      rateLimitedMs ? formatDuration(rateLimitedMs) : '',
      ...formatUsage(usage),
    ],
  );
  const scoring = formatUsage(report.evaluationUsage);
  const name = scoringNote ? `(scoring, ${scoringNote})` : '(scoring)';
  if (scoring.some(Boolean)) rows.push([name, '', '', '', '', '', '', '', ...scoring]);
  return formatTable(
    [
      'Calls',
      '>Planned',
      '>Succeeded',
      '>Failed',
      `>${rest}`,
      '>Median',
      '>p95',
      '>Rate-limit wait',
      '>Tokens',
      '>Cost',
    ],
    rows,
  );
}

function formatUsage(usage: StageUsage): string[] {
  const { tokens, cost } = viewUsage(usage);
  return [tokens?.text ?? '', cost?.text ?? ''];
}

function formatFailures(report: Report, messages: readonly (string | undefined)[]): string {
  const failures = listFailures(report);
  if (failures.length === 0) return '';
  const rows = failures.slice(0, SHOWN.failures).map(failureCells);
  const [heading, ...lines] = formatTable(FAILURE_HEADINGS, rows).split('\n');
  const explained = lines.map((line, at) => {
    const found = failures[at]?.groups.map((group) => messages[report.failures.indexOf(group)]).find(Boolean);
    const message = found?.replace(/\s+/g, ' ').trim().slice(0, SHOWN.messageLength).toWellFormed();
    return message ? `${line}\n${paint(`${' '.repeat(10)}${message}`, 'dim')}` : line;
  });
  const hint = paint('`evalmesh sample RUN_ID EXAMPLE` shows an example in full.', 'dim');
  return `${[heading, ...explained].join('\n')}${andMore(failures, SHOWN.failures, 'kind')}\n${hint}`;
}

function formatFooter(plan: Plan, report: Report): string {
  const { contractId, contractVersion, dataset } = plan;
  const { runId, startedAt, finishedAt } = report;
  const duration = formatDuration(Date.parse(finishedAt) - Date.parse(startedAt));
  const summary = `Run ${runId}: ${contractId} ${contractVersion}, ${describeSamples(plan, report)} of ${dataset.datasetId}, ${duration}`;
  return paint(summary, 'dim');
}
