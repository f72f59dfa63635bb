import { useQuery } from '@tanstack/react-query';
import { formatCount } from '../../../views/numbers.js';
import { api } from '../api.js';
import { Labelling } from '../labels/labelling.js';
import { type Params, pathTo } from '../paths.js';
import { Empty, PageHeading, Table } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { Time } from '../ui/values.js';

export function LabelsView({ run }: Params) {
  return run ? <Labelling runId={run} /> : <Queues />;
}

function Queues() {
  const query = useQuery({ queryKey: ['label-queues'], queryFn: () => api.labels.listLabelQueues({}) });
  return (
    <>
      <PageHeading title="Labels" note="The runs that drew outputs for people to label." />
      <Load query={query}>
        {({ runs }) =>
          runs.length === 0 ? (
            <Empty title="Nothing to label">A run draws outputs when its contract has "labels".</Empty>
          ) : (
            <div className="card">
              <Table stacked headings={['Run', 'Contract', '>Items', 'Started']}>
                {runs.map(({ runId, contractId, itemCount, createTime }) => (
                  <tr key={runId}>
                    <td className="name">
                      <a href={pathTo('labels', { run: runId })}>{runId}</a>
                    </td>
                    <td className="name">{contractId}</td>
                    <td className="number">{formatCount(itemCount)}</td>
                    <td>
                      <Time value={createTime} />
                    </td>
                  </tr>
                ))}
              </Table>
            </div>
          )
        }
      </Load>
    </>
  );
}
