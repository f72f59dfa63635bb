import { viewRanking } from '../../../views/ranking.js';
import { Card } from '../ui/layout.js';
import type { Reported } from './run-data.js';
import { TextTable } from './text-table.js';

export function Ranking({ plan, report }: Reported) {
  const ranking = viewRanking(plan, report);
  if (!ranking) return null;
  const { headings, rows, legend } = ranking;
  return (
    <Card title="Ranking" note={legend.join(' ')}>
      <TextTable headings={headings} rows={rows} />
    </Card>
  );
}
