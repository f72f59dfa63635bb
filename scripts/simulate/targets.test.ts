import { expect, test } from 'vitest';
import { simulateMetrics } from './classifiers.js';
import { simulateCoverage } from './coverage.js';
import { simulateRaces } from './races.js';
import { simulateStopping } from './stopping.js';
import { coverageMisses, metricMisses, raceMisses, stoppingMisses } from './targets.js';

test('the default interval meets its targets on small samples, where plain t does not', () => {
  const cells = [10, 20].flatMap((n) => simulateCoverage(n, 150));
  expect(coverageMisses(cells)).toEqual([]);
  const plain = cells.map((cell) => ({ ...cell, coverage: cell.plainCoverage }));
  expect(coverageMisses(plain).length).toBeGreaterThan(20);
});

test('sequential stopping meets its targets', () => {
  const results = simulateStopping(1000);
  expect(stoppingMisses(results)).toEqual([]);
  const reckless = results.map((result) => ({ ...result, decided: 0.06, medianPairs: 300 }));
  expect(stoppingMisses(reckless)).toHaveLength(6);
});

test('F1, pass rates and preferences meet their targets from 20 samples', async () => {
  const cells = await simulateMetrics(20, 150);
  expect(metricMisses(cells)).toEqual([]);
  expect(metricMisses(cells.map((cell) => ({ ...cell, coverage: 0.93 })))).toHaveLength(9);
});

test('a race meets its targets', () => {
  const results = simulateRaces(20);
  expect(raceMisses(results)).toEqual([]);
  expect(raceMisses(results.map((result) => ({ ...result, wrong: 0.06 })))).toHaveLength(results.length);
});
