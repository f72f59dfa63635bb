import { line } from '@observablehq/plot';
import { formatCount } from '../../../views/numbers.js';
import { viewRace } from '../../../views/race.js';
import { Chart } from '../charts/chart.js';
import { frameOf } from '../charts/frame.js';
import { letteredDots, Marked, markOf } from '../charts/marks.js';
import { useWidth } from '../charts/width.js';
import { Card } from '../ui/layout.js';
import type { Reported } from './run-data.js';
import { TextTable } from './text-table.js';

type RaceView = NonNullable<ReturnType<typeof viewRace>>;

/** Without a report, it is still under way. */
export function Race({ plan, report, entrants = [] }: Pick<Reported, 'plan'> & Partial<Reported>) {
  const race = viewRace(plan, entrants, report);
  if (!race) return null;
  return (
    <Card title="Race" note={`${race.sentence}. A line ends where its variant was dropped.`}>
      <RaceChart plan={plan} race={race} />
      <TextTable
        headings={['Variant', '>Mean', '>Standing']}
        rows={race.entrants.map(({ variantId, value, standing }) => [
          <Marked key="name" {...{ plan, variantId }} />,
          value,
          standing,
        ])}
      />
    </Card>
  );
}

function RaceChart({ plan, race }: Pick<Reported, 'plan'> & { race: RaceView }) {
  const [box, width] = useWidth();
  const courses = race.entrants.map(({ variantId, points, value, droppedAfter }) =>
    points.map(({ units: x, mean: y }) => ({
      ...{ x, y, variantId },
      ...markOf(plan, variantId),
      title: `${variantId}: ${value}`,
      isHollow: droppedAfter !== undefined,
    })),
  );
  const { size, axes } = frameOf(width, race, race.format);
  return (
    <div ref={box}>
      <Chart
        label={`${race.yLabel}, for each variant`}
        {...size}
        x={{
          zero: true,
          insetRight: 12,
          tickFormat: (units) => (Number.isInteger(units) ? formatCount(units) : ''),
        }}
        y={{ nice: true, inset: 12 }}
        marks={[
          ...axes,
          line(courses.flat(), { x: 'x', y: 'y', z: 'variantId', stroke: 'colour', strokeWidth: 1.75 }),
          ...letteredDots(courses.flatMap((course) => course.slice(-1))),
        ]}
      />
    </div>
  );
}
