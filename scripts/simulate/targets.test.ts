import { expect, test } from 'vitest';
import { simulateCoverage } from './coverage.js';
import { simulateStopping } from './stopping.js';
import { coverageMisses, stoppingMisses } from './targets.js';

test('the default interval meets its targets on small samples, where plain t does not', () => {
  const cells = [10, 20].flatMap((n) => simulateCoverage(n, 150));
  expect(coverageMisses(cells)).toEqual([]);
  const plain = cells.map((cell) => ({ ...cell, coverage: cell.plainCoverage }));
  expect(coverageMisses(plain).length).toBeGreaterThan(20);
});

test('sequential stopping meets its targets', () => {
  const results = simulateStopping(200);
  expect(stoppingMisses(results)).toEqual([]);
  const reckless = results.map((result) => ({ ...result, decided: 0.06, meanPairs: 300 }));
  expect(stoppingMisses(reckless)).toHaveLength(5);
});
