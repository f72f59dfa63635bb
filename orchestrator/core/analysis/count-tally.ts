import type { SealedMetric } from '../../../schemas/metric.js';
import type { MetricSummary } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import type { ScoreTable } from '../table/score-table.js';

/** A classifier's confusion matrix, or a pairwise judge's verdicts, over the observed trials that count. */
export function countTally(
  { metricId, classes }: SealedMetric,
  variant: number,
  table: ScoreTable,
): Pick<MetricSummary, 'confusion' | 'preference'> {
  const [tally, rows] = [table.tallies.get(metricId), table.rowsOf({ metricId })];
  const cells = new Map<string, { row: number; column: number; count: number }>();
  if (!tally) return {};
  table.design.forEachTrial((coordinate) => {
    if (
      rows.status(coordinate) !== 'observed' ||
      !table.counts(table.design.locate(coordinate).sample, variant)
    )
      return;
    const positions = tally.at(coordinate);
    for (let at = 0; at < positions.length; at += 2) {
      const [row, column] = [must(positions[at]), must(positions[at + 1])];
      const cell = cells.get(`${row} ${column}`) ?? { row, column, count: 0 };
      if (row >= 0) cells.set(`${row} ${column}`, cell);
      cell.count++;
    }
  }, variant);

  const counts = [...cells.values()].sort((a, b) => a.row - b.row || a.column - b.column);
  if (counts.length === 0) return {};
  if (classes)
    return {
      confusion: counts.map(({ row, column, count }) => ({
        expected: must(classes[row]),
        predicted: classes[column],
        count,
      })),
    };
  const total = (weigh: (row: number, column: number) => number) =>
    counts.reduce((sum, { row, column, count }) => sum + count * weigh(row, column), 0);
  const verdicts = (position: number) =>
    total((row, column) => Number(row === position) + Number(column === position));
  return {
    preference: {
      losses: verdicts(0),
      ties: verdicts(1),
      wins: verdicts(2),
      flips: total((row, column) => Number(row !== column)),
    },
  };
}
