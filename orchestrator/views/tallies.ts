// The counts behind a classifier's and a pairwise judge's scores.

import type { Plan } from '../../schemas/plan.js';
import type { MetricSummary, Report } from '../../schemas/report.js';
import { metricsOf } from '../core/plan/metrics.js';
import { formatCount, formatOf } from './numbers.js';
import { NO_CLASS, type SampleScope } from './samples.js';

const SHOWN = { tables: 6, matrixClasses: 12, rows: 20, mistakes: 3 };

/** A heading that starts with ">" is that of a column of numbers. */
export interface TallyView {
  title: string;
  headings: string[];
  rows: string[][];
  /** By row and column: the samples that a cell counts. */
  scopes: (SampleScope | undefined)[][];
  /** Of a confusion matrix, by row and column: a cell's share of its row. */
  shares?: (number | undefined)[][];
  /** Of a pairwise judge. */
  verdicts?: { variantId: string; wins: number; ties: number; losses: number }[];
}

type Confusion = NonNullable<MetricSummary['confusion']>;

export function viewTallies(plan: Plan, { variants }: Report, limit = SHOWN.tables): TallyView[] {
  const views = metricsOf(plan).flatMap(({ metricId, classes, pairwise }): TallyView[] => {
    const summaries = variants.map(({ variantId, metrics }) => ({ variantId, ...metrics[metricId] }));
    if (pairwise) return viewPreference(metricId, summaries);
    const { sampling, repeatedRows } = plan.experiment;
    const isClustered = 'clusterKey' in sampling || repeatedRows === 'one-unit';
    const note = isClustered ? ' (each trial counts here, and each cluster in the scores)' : '';
    const name = metricId.replace(/\.accuracy$/, '');
    return summaries.flatMap(({ variantId, confusion }) =>
      classes && confusion
        ? viewConfusion(
            `${name}: what ${variantId} answered${note}`,
            classes,
            confusion,
            formatOf(plan, metricId).score,
            { metric: metricId, variant: variantId },
          )
        : [],
    );
  });
  return views.slice(0, limit);
}

function viewPreference(
  metric: string,
  summaries: (Partial<MetricSummary> & { variantId: string })[],
): TallyView[] {
  const verdicts = summaries.flatMap(({ variantId, preference, coverage }) =>
    preference && coverage
      ? { variantId, ...preference, unjudged: coverage.planned - coverage.notApplicable - coverage.observed }
      : [],
  );
  if (verdicts.length === 0) return [];
  return [
    {
      title: `${metric}: verdicts against ${summaries[0]?.variantId}, in both orders`,
      headings: ['Variant', '>Wins', '>Ties', '>Losses', '>Order changed the winner', '>Unjudged'],
      rows: verdicts.map(({ variantId, wins, ties, losses, flips, unjudged }) => [
        variantId,
        ...[wins, ties, losses].map(formatCount),
        `${formatCount(flips)} of ${formatCount((wins + ties + losses) / 2)}`,
        formatCount(unjudged),
      ]),
      // A sample has several verdicts, and is listed by where they lean together.
      scopes: verdicts.map(({ variantId: variant, unjudged }) => [
        undefined,
        ...[{ above: 0 }, { min: 0, max: 0 }, { below: 0 }].map((range) => ({ metric, variant, ...range })),
        undefined,
        unjudged > 0 ? { metric, variant, outcome: 'score-failed' } : undefined,
      ]),
      verdicts,
    },
  ];
}

/** With many classes, a matrix gives way to the worst of them and their commonest mistakes. */
function viewConfusion(
  title: string,
  classes: string[],
  confusion: Confusion,
  percent: (share: number) => string,
  scope: SampleScope,
): TallyView {
  const total = (cells: Confusion) => cells.reduce((sum, { count }) => sum + count, 0);
  const rows = classes.flatMap((name) => {
    const cells = confusion.filter(({ expected }) => expected === name);
    const countOf = (answer: string | undefined) =>
      total(cells.filter(({ predicted }) => predicted === answer));
    return cells.length > 0 ? { name, cells, countOf, right: countOf(name) / total(cells) } : [];
  });
  if (classes.length <= SHOWN.matrixClasses) {
    const answers = confusion.some(({ predicted }) => predicted === undefined)
      ? [...classes, undefined]
      : classes;
    return {
      title,
      headings: ['Expected', ...answers.map((name = NO_CLASS) => `>${name}`), '>Right'],
      rows: rows.map(({ name, countOf, right }) => [
        name,
        ...answers.map((answer) => formatCount(countOf(answer))),
        percent(right),
      ]),
      scopes: rows.map(({ name: expected, countOf }) => [
        { ...scope, expected },
        ...answers.map((answer) =>
          countOf(answer) > 0 ? { ...scope, expected, predicted: answer ?? NO_CLASS } : undefined,
        ),
      ]),
      shares: rows.map(({ cells, countOf }) => [
        undefined,
        ...answers.map((answer) => countOf(answer) / total(cells)),
      ]),
    };
  }
  const worst = rows.sort((a, b) => a.right - b.right).slice(0, SHOWN.rows);
  return {
    title: `${title}, for the ${worst.length} worst of ${classes.length} classes`,
    headings: ['Expected', '>Trials', '>Right', 'Most often instead'],
    scopes: worst.map(({ name: expected }) => [undefined, { ...scope, expected }]),
    rows: worst.map(({ name, cells, right }) => [
      name,
      formatCount(total(cells)),
      percent(right),
      cells
        .filter(({ predicted }) => predicted !== name)
        .sort((a, b) => b.count - a.count)
        .slice(0, SHOWN.mistakes)
        .map(({ predicted = NO_CLASS, count }) => `${predicted} (${formatCount(count)})`)
        .join(', '),
    ]),
  };
}
