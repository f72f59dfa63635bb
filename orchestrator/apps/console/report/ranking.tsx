import { viewRanking } from '../../../views/ranking.js';
import { Card, Table } from '../ui/layout.js';
import type { Reported } from './run-data.js';

export function Ranking({ plan, report }: Reported) {
  const ranking = viewRanking(plan, report);
  if (!ranking) return null;
  const { headings, rows, legend } = ranking;
  return (
    <Card title="Ranking" note={legend.join(' ')}>
      <Table headings={headings}>
        {rows.map((cells) => (
          <tr key={cells.join()}>
            {headings.map((heading, at) => (
              <td key={heading} className={heading.startsWith('>') ? 'number' : undefined}>
                {cells[at]}
              </td>
            ))}
          </tr>
        ))}
      </Table>
    </Card>
  );
}
