import type { Metric, SealedMetric } from '../../../schemas/metric.js';
import type { MetricSummary } from '../../../schemas/report.js';
import { must } from '../plan/checks.js';
import type { Design } from '../plan/design.js';
import { boundsOf, isQuantitative } from '../plan/metrics.js';
import { mean } from '../statistics/mean.js';
import { reducerOf } from '../table/reducers.js';
import type { ScoreTable } from '../table/score-table.js';
import { countTally } from './count-tally.js';
import type { Reading } from './readings.js';
import { UnitReader } from './readings.js';

const BINS = 20;
const MAX_REPORTED_COHORTS = 200;

/** Describes one variant's scores, for tables and plots. It makes no claim, so it has no interval. */
export function summarizeMetric(metric: SealedMetric, variant: number, table: ScoreTable): MetricSummary {
  const { design, cohorts } = table;
  const units = table.unitsThatCount();
  const reader = new UnitReader(table, { metricId: metric.metricId, reduce: reducerOf(metric) });
  const bySample = new Float64Array(design.sampleCount).fill(Number.NaN);
  const worst = metric.direction === 'lower-is-better' ? metric.cap : metric.floor;
  let capped = 0;
  const countCapped =
    worst === undefined
      ? undefined
      : ({ observed }: Reading) => {
          capped += Number(observed === worst);
        };
  for (const unit of units) {
    for (const sample of design.samplesOf(unit))
      bySample[sample] = reader.read([sample], variant, countCapped)?.observed ?? Number.NaN;
  }
  const observed = (values: Float64Array) =>
    values.includes(Number.NaN) ? values.filter((value) => !Number.isNaN(value)) : values;
  const values = observed(bySample);
  if (!isQuantitative(metric) || values.length === 0 || !values.every(Number.isFinite))
    return { coverage: reader.coverage };

  const meanByCluster = design.unitCount < design.sampleCount ? clusterMean(design, bySample) : undefined;
  const breakdown = [...cohorts].slice(0, MAX_REPORTED_COHORTS).flatMap(([cohortId, samples]) => {
    const members = observed(Float64Array.from(samples, (sample) => bySample[sample] ?? Number.NaN));
    if (members.length === 0) return [];
    const summary = { mean: meanByCluster?.(samples) ?? mean(members), sampleCount: members.length };
    return [[cohortId, summary] as const];
  });
  return {
    coverage: reader.coverage,
    mean: meanByCluster?.(bySample.keys()) ?? mean(values),
    capped: capped || undefined,
    ...countTally(metric, variant, table),
    histogram: histogram(values, metric),
    cohorts: breakdown.length > 0 ? Object.fromEntries(breakdown) : undefined,
  };
}

/** A mean over samples in which clusters weigh the same, as they do in the intervals beside it. */
function clusterMean(design: Design, bySample: Float64Array) {
  return (samples: Iterable<number>): number => {
    const byUnit = new Map<number, number[]>();
    for (const sample of samples) {
      const [unit, value] = [must(design.shape.units[sample]), must(bySample[sample])];
      if (Number.isNaN(value)) continue;
      if (!byUnit.has(unit)) byUnit.set(unit, []);
      byUnit.get(unit)?.push(value);
    }
    return mean([...byUnit.values()].map(mean));
  };
}

/** Few distinct values get a bar each, with `from` equal to `to`. Empty bars are left out. */
function histogram(values: Float64Array, metric: Metric): MetricSummary['histogram'] {
  const counts = new Map<number, number>();
  const count = (key: number) => counts.set(key, (counts.get(key) ?? 0) + 1);
  const sorted = () => [...counts].sort(([a], [b]) => a - b);
  if (values.every((value) => count(value).size <= BINS))
    return sorted().map(([value, total]) => ({ from: value, to: value, count: total }));

  counts.clear();
  const { min, max } = boundsOf(metric) ?? {
    min: values.reduce((a, b) => Math.min(a, b)),
    max: values.reduce((a, b) => Math.max(a, b)),
  };
  const edge = (bin: number) => min * (1 - bin / BINS) + max * (bin / BINS);
  // By the edges that are reported: dividing by the width would round 0.15 into the bar below it.
  const starts = Array.from({ length: BINS }, (_, bin) => (bin === 0 ? -Infinity : edge(bin)));
  for (const value of values) count(starts.findLastIndex((start) => start <= value));
  return sorted().map(([bin, total]) => ({ from: edge(bin), to: edge(bin + 1), count: total }));
}
