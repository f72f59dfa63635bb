import { viewRanking } from '../../../views/ranking.js';
import { FrontierChart } from '../charts/frontier.js';
import { Marked } from '../charts/marks.js';
import { Card, dotted } from '../ui/layout.js';
import type { Reported } from './run-data.js';
import { TextTable } from './text-table.js';

export function Ranking({ plan, report }: Reported) {
  const ranking = viewRanking(plan, report);
  if (!ranking) return null;
  const { headings, rows, legend, plot, metricId } = ranking;
  const atLeast = plot?.points.filter(({ isAtLeast }) => isAtLeast).map(({ variantId }) => variantId) ?? [];
  return (
    <Card title="Ranking" note={legend.join(' ')}>
      <TextTable
        headings={headings}
        nameColumn={1}
        rows={rows.map(([rank, variantId = '', ...rest]) => [
          rank,
          <Marked key="name" {...{ plan, variantId }} />,
          ...rest,
        ])}
        scopes={rows.map(([, treatment]) => [undefined, undefined, { metric: metricId, treatment }])}
      />
      {plot && (
        <>
          <FrontierChart plan={plan} plot={plot} />
          <small>
            {dotted(
              'Filled: unbeaten',
              'bar: interval',
              atLeast.length > 0 && `may cost more: ${atLeast.join(', ')}`,
              plot.leftOut.length > 0 && `not drawn, for lack of a figure: ${plot.leftOut.join(', ')}`,
            )}
          </small>
        </>
      )}
    </Card>
  );
}
