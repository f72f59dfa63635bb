import { axisX, dot, ruleY, text } from '@observablehq/plot';
import type { EstimateView } from '../../../views/estimate.js';
import { Chart, INK, tickOf } from './chart.js';

interface Props {
  label: string;
  /** The last stands out. */
  sides: (EstimateView & { variantId: string })[];
}

/** Scores with their intervals, one above the other on one axis. */
export function LevelsChart({ label, sides }: Props) {
  const points = sides.map(({ variantId, value, plot: { estimate, interval } }, y) => ({
    ...{ y, estimate, ...interval },
    words: `${variantId}: ${value}`,
    colour: y < sides.length - 1 ? INK.muted : 'var(--accent)',
  }));
  return (
    <Chart
      label={label}
      width={340}
      height={20 + 38 * sides.length}
      margin={0}
      marginLeft={14}
      marginRight={14}
      marginBottom={20}
      x={{ nice: true }}
      y={{ domain: [sides.length - 0.6, -0.7], axis: null }}
      marks={[
        axisX({
          ticks: 4,
          tickSize: 3,
          tickFormat: tickOf(sides[0]?.plot.format ?? String),
          label: null,
          color: INK.muted,
        }),
        ruleY(points, { y: 'y', stroke: INK.line }),
        ruleY(points, { y: 'y', x1: 'lower', x2: 'upper', stroke: 'colour', strokeWidth: 4 }),
        dot(points, { y: 'y', x: 'estimate', r: 5, fill: 'colour', stroke: INK.paper }),
        text(points, {
          y: 'y',
          text: 'words',
          frameAnchor: 'left',
          dy: -13,
          lineWidth: 30,
          textOverflow: 'ellipsis-middle',
        }),
      ]}
    />
  );
}
