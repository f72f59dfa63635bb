import { ruleX } from '@observablehq/plot';
import type { Plan } from '../../../../schemas/plan.js';
import type { RankingPlot } from '../../../views/ranking.js';
import { Chart } from './chart.js';
import { frameOf } from './frame.js';
import { letteredDots, markOf } from './marks.js';
import { useWidth } from './width.js';

/** Past this ratio of the dearest to the cheapest, the cheap ones would fall on one spot. */
const LOG_RATIO = 30;

export function FrontierChart({ plan, plot }: { plan: Plan; plot: RankingPlot }) {
  const [box, width] = useWidth();
  const { xLabel, yLabel, formatY } = plot;
  const points = plot.points.map((point) => ({
    ...point,
    ...markOf(plan, point.variantId),
    isHollow: point.standing !== 'unbeaten',
    title: `${point.variantId}: ${formatY(point.y)}`,
  }));
  const xs = points.map(({ x }) => x);
  const isLog = Math.min(...xs) > 0 && Math.max(...xs) > LOG_RATIO * Math.min(...xs);
  const { size, axes } = frameOf(width, { xLabel: xLabel + (isLog ? ' (log scale)' : ''), yLabel }, formatY);
  return (
    <div ref={box}>
      <Chart
        label={`${yLabel} against ${xLabel}, for each variant`}
        {...size}
        x={{ type: isLog ? 'log' : 'linear', zero: !isLog, nice: true, inset: 14, tickFormat: ',~r' }}
        y={{ nice: true, inset: 12 }}
        marks={[
          ...axes,
          ruleX(points, {
            x: 'x',
            y1: 'lower',
            y2: 'upper',
            stroke: 'colour',
            strokeWidth: 3,
            strokeOpacity: 0.4,
          }),
          ...letteredDots(points),
        ]}
      />
    </div>
  );
}
