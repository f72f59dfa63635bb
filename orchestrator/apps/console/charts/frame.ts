import { axisX, axisY, gridY } from '@observablehq/plot';
import { INK, tickOf } from './chart.js';

/** The size and axes that the plots of variants share. */
export function frameOf(
  width: number,
  labels: { xLabel: string; yLabel: string },
  format: (value: number) => string,
) {
  const label = { labelArrow: false, color: INK.muted } as const;
  const ticks = Math.max(3, Math.round(width / 130));
  return {
    size: { width, height: 280, marginLeft: 44, marginRight: 12, marginTop: 26, marginBottom: 36 },
    axes: [
      gridY({ ticks: 5 }),
      axisY({ ...label, ticks: 5, tickSize: 0, tickFormat: tickOf(format), label: labels.yLabel }),
      axisX({ ...label, ticks, tickSize: 3, label: labels.xLabel, labelAnchor: 'right' }),
    ],
  };
}
