import { axisX, dot, rectX, ruleX, ruleY } from '@observablehq/plot';
import type { Range } from '../../../core/analysis/standing.js';
import { Chart, INK, tickOf } from './chart.js';

interface Props {
  label: string;
  estimate?: number;
  interval?: Range;
  worstCase?: Range;
  /** What stands in the middle, so that the rows of a forest plot line up. */
  centre: number;
  /** The values that a decision holds the interval against. */
  thresholds?: number[];
  margin?: Range;
  /** Those of the metric's other rows, which then share the axis. */
  alongside: (Range | undefined)[];
  format(value: number): string;
}

export const WORST_CASE_LEGEND = 'thin line: with missing scores at their worst and best';

export function isWidened({ interval, worstCase }: Pick<Props, 'interval' | 'worstCase'>): boolean {
  return (
    worstCase !== undefined && (worstCase.lower !== interval?.lower || worstCase.upper !== interval.upper)
  );
}

/** One row of a forest plot. Metrics differ in scale, so each has an axis of its own. */
export function IntervalChart(props: Props) {
  const { label, estimate, interval, worstCase, centre, thresholds = [], margin, alongside, format } = props;
  const ends = [interval, worstCase, margin, ...alongside].flatMap((range) =>
    range ? [range.lower, range.upper] : [],
  );
  const values = [estimate ?? centre, ...thresholds, ...ends];
  const reach = 1.12 * Math.max(...values.map((value) => Math.abs(value - centre))) || 1;
  const span = { x1: 'lower', x2: 'upper', y: 0, stroke: INK.tone };
  return (
    <Chart
      label={label}
      width={360}
      height={48}
      margin={0}
      marginLeft={14}
      marginRight={14}
      marginBottom={18}
      x={{ domain: [centre - reach, centre + reach] }}
      y={{ domain: [-1, 1], axis: null }}
      marks={[
        axisX({ ticks: 4, tickSize: 3, tickFormat: tickOf(format), label: null, color: INK.muted }),
        margin && rectX([margin], { x1: 'lower', x2: 'upper', fill: INK.muted, fillOpacity: 0.15 }),
        ruleY([-1], { stroke: INK.line }),
        (!thresholds.includes(centre) && ruleX([centre], { stroke: INK.muted, strokeOpacity: 0.5 })) || null,
        ruleX(thresholds, { strokeDasharray: '3 2' }),
        worstCase && ruleY([worstCase], { ...span, strokeWidth: 1.25 }),
        interval && ruleY([interval], { ...span, strokeWidth: 4 }),
        dot(estimate === undefined ? [] : [estimate], {
          x: (x) => x,
          y: 0,
          r: 5,
          fill: INK.tone,
          stroke: INK.paper,
        }),
      ]}
    />
  );
}
