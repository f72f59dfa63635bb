import { listFailures } from '../../../views/failures.js';
import { formatCount } from '../../../views/numbers.js';
import { Capped } from '../ui/capped.js';
import { Card, Table } from '../ui/layout.js';
import { ToSamples } from './links.js';
import type { Reported } from './run-data.js';

const OPEN_FAILURES = 6;

export function Failures({ report }: Reported) {
  const failures = listFailures(report);
  if (failures.length === 0) return null;
  return (
    <Card title="Failures" note="A failure has no score, and is never counted as a low one">
      <Capped items={failures} shown={OPEN_FAILURES} noun="cause">
        {(some) => (
          <Table stacked headings={['Cause', 'Variant', 'Example', '>Count']}>
            {some.map(({ cause, variantId, exampleSampleId, count, scope }) => (
              <tr key={JSON.stringify([cause, variantId])}>
                <td>{cause}</td>
                <td className="name">{variantId}</td>
                <td className="name">
                  <ToSamples scope={{ ...scope, sample: exampleSampleId }}>{exampleSampleId}</ToSamples>
                </td>
                <td className="number" data-label="Count">
                  <ToSamples scope={scope}>{formatCount(count)}</ToSamples>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Capped>
    </Card>
  );
}
