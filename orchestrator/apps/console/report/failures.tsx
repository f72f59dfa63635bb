import { listFailures } from '../../../views/failures.js';
import { formatCount } from '../../../views/numbers.js';
import { Capped } from '../ui/capped.js';
import { Card, Table } from '../ui/layout.js';
import type { Reported } from './run-data.js';

const OPEN_FAILURES = 6;

export function Failures({ report, linkToSamples }: Reported) {
  const failures = listFailures(report);
  if (failures.length === 0) return null;
  return (
    <Card title="Failures" note="A failure has no score, and is never counted as a low one">
      <Capped items={failures} shown={OPEN_FAILURES} noun="cause">
        {(some) => (
          <Table stacked headings={['Cause', 'Variant', 'Example', '>Count']}>
            {some.map((failure) => {
              const link = linkToSamples?.({ sample: failure.exampleSampleId });
              return (
                <tr key={JSON.stringify(failure)}>
                  <td>{failure.cause}</td>
                  <td>{failure.variantId}</td>
                  <td>{link ? <a href={link}>{failure.exampleSampleId}</a> : failure.exampleSampleId}</td>
                  <td className="number" data-label="Count">
                    {formatCount(failure.count)}
                  </td>
                </tr>
              );
            })}
          </Table>
        )}
      </Capped>
    </Card>
  );
}
