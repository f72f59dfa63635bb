import { type Series, type Stretch, viewStretch } from '../../../views/history.js';
import { countOf, formatOf } from '../../../views/numbers.js';
import { isWidened, WORST_CASE_LEGEND } from '../charts/interval.js';
import { TrendChart } from '../charts/trend.js';
import { Choice } from '../ui/controls.js';
import { Card, dotted } from '../ui/layout.js';
import type { Planned } from './history.js';

export function Trend({
  stretches,
  series,
  options,
}: {
  stretches: Stretch<Planned>[];
  series: Series;
  options: string[];
}) {
  const { analysisId } = series;
  const seen = new Set<string>();
  const points = stretches.flatMap((stretch) =>
    viewStretch(stretch.partition.plan, stretch, series)
      .rows.filter(({ isLatest }) => isLatest)
      .map(({ run: { runId }, plot, value, comparabilityStatus, executionRunId }) => {
        const isConditional = comparabilityStatus === 'conditional';
        const isRepeat = seen.has(executionRunId);
        seen.add(executionRunId);
        return { ...plot, value, runId, partition: stretch.partition.number, isConditional, isRepeat };
      }),
  );
  const partitionCount = new Set(points.map(({ partition }) => partition)).size;
  const formats = stretches.flatMap(({ partition, entries }) =>
    entries.flatMap((run) => {
      const result = series.find(run);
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
        label={`${analysisId} over ${countOf(seen.size, 'measurement')} in ${countOf(partitionCount, 'partition')}`}
        points={points}
        isDifference={isDifference}
        format={isAlike ? first[isDifference ? 'difference' : 'score'] : String}
      />
    </Card>
  );
}
