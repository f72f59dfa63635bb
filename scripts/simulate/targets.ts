import type { MetricCell } from './classifiers.js';
import type { Cell } from './coverage.js';
import { FOUR_SYSTEMS, type RaceResult } from './races.js';
import { FOUR_POINTS, GSM8K, type Stopping } from './stopping.js';

export const WIDTH_TOLERANCE = 0.1;

export function average(values: number[]): number {
  return values.reduce((sum, value) => sum + value) / values.length;
}

export const percent = (share: number) => (100 * share).toFixed(1);

/** The cells of each metric and design. */
export function rowsOf(cells: Cell[]): [name: string, cells: Cell[]][] {
  const nameOf = (cell: Cell) => `${cell.metric}, ${cell.design}`;
  const names = [...new Set(cells.map(nameOf))];
  return names.map((name) => [name, cells.filter((cell) => nameOf(cell) === name)]);
}

/** The targets that the default interval misses. Unbounded metrics have none. */
export function coverageMisses(cells: Cell[]): string[] {
  const bounded = cells.filter((cell) => cell.bounded);
  const misses: string[] = [];
  for (const { design, population, n, coverage, degenerate } of bounded) {
    const name = `${design}, ${population}, n = ${n}`;
    if (coverage < 0.9) misses.push(`${name}: covers ${percent(coverage)}%, under 90%`);
    if (degenerate > 0) misses.push(`${name}: ${degenerate} runs had no width`);
  }
  for (const [name, row] of rowsOf(bounded)) {
    const coverage = average(row.map((cell) => cell.coverage));
    if (coverage < 0.94) misses.push(`${name}: covers ${percent(coverage)}% on average, under 94%`);
    const widths = row.filter((cell) => cell.n === 1000).map((cell) => cell.widthRatio);
    if (widths.length > 0 && Math.abs(average(widths) - 1) > WIDTH_TOLERANCE) {
      misses.push(`${name}: ${average(widths).toFixed(2)} times the t interval's width at n = 1000`);
    }
  }
  return misses;
}

export function stoppingMisses(results: Stopping[]): string[] {
  return results.flatMap(({ scenario, equal, decided, medianPairs }) => {
    if (equal && decided > 0.05) return `${scenario}: ${percent(decided)}% false verdicts, over 5%`;
    if (scenario === GSM8K.scenario && medianPairs > 100)
      return `${scenario}: needs ${medianPairs} pairs, over 100`;
    if (scenario === FOUR_POINTS.scenario && decided < 0.7)
      return `${scenario}: found ${percent(decided)}% of the time, under 70%`;
    return [];
  });
}

export function raceMisses(results: RaceResult[]): string[] {
  return results.flatMap(({ scenario, wrong, medianCalls }) => {
    if (wrong > 0.05) return `${scenario}: ${percent(wrong)}% wrong winners, over 5%`;
    return scenario === FOUR_SYSTEMS && medianCalls > 450
      ? `${scenario}: needs ${medianCalls} calls, over 450`
      : [];
  });
}

export function metricRows(cells: MetricCell[]): [metric: string, cells: MetricCell[]][] {
  return [...new Set(cells.map(({ metric }) => metric))].map((name) => [
    name,
    cells.filter(({ metric }) => metric === name),
  ]);
}

export function metricMisses(cells: MetricCell[]): string[] {
  return [
    ...cells
      .filter(({ coverage }) => coverage < 0.9)
      .map(
        ({ metric, population, n, coverage }) =>
          `${metric}, ${population}, n = ${n}: covers ${percent(coverage)}%, under 90%`,
      ),
    ...metricRows(cells)
      .filter(([, own]) => average(own.map(({ coverage }) => coverage)) < 0.94)
      .map(([metric]) => `${metric}: covers under 94% on average`),
  ];
}
