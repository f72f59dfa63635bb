import { findEstimate, runsOf, viewPartition } from '../../../views/history.js';
import { countOf, formatOf } from '../../../views/numbers.js';
import { isWidened, WORST_CASE_LEGEND } from '../charts/interval.js';
import { TrendChart } from '../charts/trend.js';
import { Choice } from '../ui/controls.js';
import { Card, dotted } from '../ui/layout.js';
import type { Planned } from './history.js';

export function Trend({
  partitions,
  analysisId,
  options,
}: {
  partitions: Planned[];
  analysisId: string;
  options: string[];
}) {
  const seen = new Set<string>();
  const points = partitions.flatMap((partition) =>
    viewPartition(partition.plan, partition, analysisId).measurements.flatMap(({ rows, executionRunId }) => {
      const last = rows.findLast((row) => row.comparabilityStatus !== 'incompatible');
      if (!last) return [];
      const isConditional = last.comparabilityStatus === 'conditional';
      const isRepeat = seen.has(executionRunId);
      seen.add(executionRunId);
      const { run, plot, value } = last;
      return [{ ...plot, value, runId: run.runId, partition: partition.number, isConditional, isRepeat }];
    }),
  );
  const formats = partitions.flatMap((partition) =>
    runsOf(partition).flatMap((run) => {
      const result = findEstimate(run, analysisId);
      return result ? [{ ...formatOf(partition.plan, result.metricId), result }] : [];
    }),
  );
  const [first] = formats;
  if (!first) return null;
  const isDifference = first.result.controlVariantId !== undefined;
  // A metric that changed its unit has none on the shared axis.
  const isAlike = formats.every(({ unit }) => unit === first.unit);
  const note = dotted(
    isAlike && isDifference && first.unit && `In${first.unit}`,
    first.result.direction === 'lower-is-better' && 'lower is better',
    'one point for each measurement',
    'bar: interval',
    points.some(isWidened) && WORST_CASE_LEGEND,
    points.some(({ isConditional }) => isConditional) && 'hollow: conditional',
    points.some(({ isRepeat }) => isRepeat) && 'diamond: earlier calls, scored or decided again',
  );
  return (
    <Card title="Trend" note={note}>
      <Choice name="analysis" label="Analysis" value={analysisId} options={options} />
      <TrendChart
        label={`${analysisId} over ${countOf(seen.size, 'measurement')} in ${countOf(partitions.length, 'partition')}`}
        points={points}
        isDifference={isDifference}
        format={isAlike ? first[isDifference ? 'difference' : 'score'] : String}
      />
    </Card>
  );
}
