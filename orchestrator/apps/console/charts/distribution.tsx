import { axisX, rectY, ruleX, ruleY, text } from '@observablehq/plot';
import type { Report } from '../../../../schemas/report.js';
import { countOf, formatCount } from '../../../views/numbers.js';
import type { SampleScope } from '../../../views/samples.js';
import { listBars } from '../../../views/scores.js';
import { Chart, INK, tickOf } from './chart.js';

interface Props {
  metricId: string;
  variants: Report['variants'];
  /** The ends of the metric's scale, which the axis spans wherever the scores lie. */
  bounds: number[];
  format(value: number): string;
  linkTo?(scope: SampleScope): string | undefined;
}

/** Of scored samples alone: one that failed has no place on the axis. */
export function DistributionChart({ metricId, variants, bounds, format, linkTo }: Props) {
  const bars = listBars(variants, metricId);
  if (bars.length === 0) return null;
  const values = [...new Set([...bounds, ...bars.flatMap(({ from, to }) => [from, to])])].sort(
    (a, b) => a - b,
  );
  const extent = Math.max(...values) - Math.min(...values) || 1;
  const gap = Math.min(extent / 4, ...values.slice(1).map((value, at) => value - (values[at] ?? 0)));
  const pad = ({ from, to }: (typeof bars)[number]) => (from === to ? Math.max(gap * 0.4, extent / 100) : 0);
  const isSparse = values.length <= 6 && gap >= extent / 8;
  const variantIds = variants.map(({ variantId }) => variantId);
  return (
    <Chart
      label={`How the samples' scores on ${metricId} are distributed, for each variant`}
      width={340}
      height={variants.length * 64 + 24}
      margin={0}
      marginLeft={14}
      marginRight={14}
      marginBottom={22}
      fy={{ domain: variantIds, axis: null, padding: 0.14 }}
      y={{ axis: null, insetTop: isSparse ? 28 : 16 }}
      marks={[
        axisX({
          ticks: isSparse ? values : 5,
          tickSize: 3,
          tickFormat: tickOf(format),
          label: null,
          color: INK.muted,
        }),
        rectY(bars, {
          fy: 'variantId',
          x1: (bar) => bar.from - pad(bar),
          x2: (bar) => bar.to + pad(bar),
          y: 'count',
          href: ({ scope }) => linkTo?.(scope),
          fill: 'var(--accent)',
          fillOpacity: 0.7,
          insetLeft: 0.5,
          insetRight: 0.5,
          // A bar of one sample in thousands still shows.
          insetTop: -1,
          title: ({ from, to, count }) =>
            `${countOf(count, 'sample')} at ${format(from)}${from === to ? '' : ` to ${format(to)}`}`,
        }),
        text(isSparse ? bars : [], {
          fy: 'variantId',
          x: ({ from, to }) => (from + to) / 2,
          y: 'count',
          dy: -7,
          text: ({ count }) => formatCount(count),
          fill: INK.muted,
        }),
        ruleY([0], { stroke: INK.line }),
        ruleX(bounds, { stroke: 'none' }),
        text(variantIds, {
          fy: (variantId) => variantId,
          frameAnchor: 'top-left',
          fontWeight: 600,
          lineWidth: 27,
          textOverflow: 'ellipsis-middle',
        }),
      ]}
    />
  );
}
