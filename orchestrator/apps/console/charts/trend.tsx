import { axisX, axisY, dot, gridY, line, ruleX, ruleY, text } from '@observablehq/plot';
import type { Range } from '../../../core/analysis/standing.js';
import { Chart, INK, tickOf } from './chart.js';
import { useWidth } from './width.js';

/** One measurement. */
interface TrendPoint {
  runId: string;
  /** Counted from 1. */
  partition: number;
  estimate?: number;
  /** The estimate in words. */
  value: string;
  interval?: Range;
  worstCase?: Range;
  isConditional: boolean;
  /** Its calls are also those of a point in an earlier partition. */
  isRepeat: boolean;
}

interface Props {
  label: string;
  /** Oldest first. */
  points: TrendPoint[];
  isDifference: boolean;
  format(value: number): string;
}

const LABEL_WIDTH = 96;

export function TrendChart({ label, points, isDifference, format }: Props) {
  const [box, width] = useWidth();
  const placed = points.map((point, x) => ({ ...point, x }));
  const firsts = placed.filter(({ partition }, at) => partition !== placed[at - 1]?.partition);
  const stretchOf = ({ x }: { x: number }) => firsts.findLastIndex((first) => first.x <= x);
  const every = Math.ceil((placed.length * LABEL_WIDTH) / width);
  const shorten = (runId = '') => (runId.length > 13 ? `${runId.slice(0, 6)}…${runId.slice(-6)}` : runId);
  const tone = 'var(--accent)';
  const spanOf = (range: 'interval' | 'worstCase') => ({
    x: 'x',
    y1: (point: TrendPoint) => point[range]?.lower,
    y2: (point: TrendPoint) => point[range]?.upper,
    stroke: tone,
  });
  return (
    <div ref={box}>
      <Chart
        label={label}
        width={width}
        height={260}
        marginLeft={48}
        marginRight={4}
        x={{ domain: [-0.5, placed.length - 0.5] }}
        y={{ nice: true, insetTop: 16 }}
        marks={[
          gridY({ ticks: 5 }),
          axisY({ ticks: 5, tickSize: 0, tickFormat: tickOf(format), label: null, color: INK.muted }),
          axisX(
            placed.map(({ x }) => x).filter((x) => x % every === Math.floor(every / 2)),
            { tickSize: 3, tickFormat: (x) => shorten(placed[x]?.runId), label: null, color: INK.muted },
          ),
          ruleY(isDifference ? [0] : [], { stroke: INK.muted }),
          ruleX(firsts.slice(1), { x: ({ x }) => x - 0.5, strokeDasharray: '4 3', stroke: INK.muted }),
          text(firsts, {
            x: ({ x }) => x - 0.5,
            text: ({ partition }) => `${every > 1 ? '' : 'Partition '}${partition}`,
            frameAnchor: 'top',
            textAnchor: 'start',
            dx: 6,
            fontWeight: 600,
          }),
          ruleX(placed, { ...spanOf('worstCase'), strokeWidth: 1.25, strokeOpacity: 0.5 }),
          ruleX(placed, { ...spanOf('interval'), strokeWidth: 5, strokeOpacity: 0.3 }),
          // A line ends at each break, so that none seems to pass through another partition's point.
          line(placed, { x: 'x', y: 'estimate', z: stretchOf, stroke: tone }),
          dot(placed, {
            x: 'x',
            y: 'estimate',
            r: 4,
            symbol: ({ isRepeat }: TrendPoint) => (isRepeat ? 'diamond' : 'circle'),
            stroke: tone,
            fill: ({ isConditional }) => (isConditional ? INK.paper : tone),
            title: ({ runId, value }) => `${runId}: ${value}`,
          }),
        ]}
      />
    </div>
  );
}
