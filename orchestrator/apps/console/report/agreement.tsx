import { formatCount } from '../../../views/numbers.js';
import { Card, Table } from '../ui/layout.js';
import { ToSamples } from './links.js';
import type { Reported } from './run-data.js';

export function Agreement({ report: { judgeAgreement } }: Reported) {
  if (judgeAgreement.length === 0) return null;
  return (
    <Card title="Agreement between judges">
      <Table headings={['Metric', 'Judges', '>Pairs', '>Same score', '>Mean gap', '>Correlation']}>
        {judgeAgreement.map(
          ({ metricId, memberIds, pairs, exactAgreement, meanAbsoluteDifference, correlation }) => (
            <tr key={JSON.stringify([metricId, memberIds])}>
              <td className="name">{metricId}</td>
              <td className="name">{memberIds.join(' and ')}</td>
              <td className="number">
                <ToSamples scope={{ metric: metricId, outcome: 'scored' }}>{formatCount(pairs)}</ToSamples>
              </td>
              <td className="number">{(exactAgreement * 100).toFixed(1)}%</td>
              <td className="number">{meanAbsoluteDifference.toFixed(2)}</td>
              <td className="number">{correlation?.toFixed(2) ?? 'none'}</td>
            </tr>
          ),
        )}
      </Table>
    </Card>
  );
}
