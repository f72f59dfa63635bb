import { countOf, formatOf } from '../../../views/numbers.js';
import { TrendChart } from '../charts/trend.js';
import { Choice } from '../ui/controls.js';
import { Card, dotted } from '../ui/layout.js';
import { type Planned, resultOf, runsOf } from './history.js';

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
  const points = partitions.flatMap(({ measurements, number }) =>
    measurements.flatMap(({ runs, executionRunId }) => {
      const last = runs.findLast((run) => run.comparabilityStatus !== 'incompatible');
      const {
        estimate,
        worstCaseLower: lower,
        worstCaseUpper: upper,
      } = resultOf(last, analysisId)?.estimate ?? {};
      const isConditional = last?.comparabilityStatus === 'conditional';
      if (!last?.run) return [];
      const isRepeat = seen.has(executionRunId);
      seen.add(executionRunId);
      return [{ runId: last.run.runId, partition: number, estimate, lower, upper, isConditional, isRepeat }];
    }),
  );
  const formats = partitions.flatMap((partition) =>
    runsOf(partition).flatMap((run) => {
      const result = resultOf(run, analysisId);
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
