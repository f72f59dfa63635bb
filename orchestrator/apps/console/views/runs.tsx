import { keepPreviousData, useQuery } from '@tanstack/react-query';
import type { Run } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { api, LIVE_POLL_MS, recentRunsQuery } from '../api.js';
import { type Params, pathTo } from '../paths.js';
import { useMayOpen, useRole } from '../roles.js';
import { Choice, Pager, Search } from '../ui/controls.js';
import { Empty, PageHeading, Table } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { RunBadge, RunLink, RunProgress } from '../ui/run-status.js';
import { nameOf, Time } from '../ui/values.js';

const STATUSES = ['queued', 'running', 'completed', 'failed', 'cancelled', 'budget-exhausted'];
const IDLE_POLL_MS = 5000;

export function RunsView({ search, status, contract, page }: Params) {
  const request = { search, status, contractId: contract, pageToken: page };
  const list = useQuery({
    queryKey: ['runs', request],
    queryFn: () => api.runs.listRuns(request),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) =>
      state.data?.runs.some((run) => !run.finishTime) ? LIVE_POLL_MS : IDLE_POLL_MS,
  });
  const contractIds = useQuery(recentRunsQuery).data?.map(({ contractId }) => contractId) ?? [];
  return (
    <>
      <PageHeading title="Runs">
        {useRole('dispatcher') && (
          <a className="button primary" href="dispatch">
            New run
          </a>
        )}
      </PageHeading>
      <div className="row toolbar">
        <Search name="search" label="Search runs" />
        <Choice name="contract" label="Contract" any="all" value={contract} options={contractIds} />
        <Choice name="status" label="Status" any="all" value={status} options={STATUSES} />
      </div>
      <Load query={list}>
        {({ runs, nextPageToken }) => (
          <>
            {runs.length > 0 ? (
              <RunTable runs={runs} />
            ) : search || status || contract || page ? (
              <Empty title="No run matches">
                <a href="runs">Clear the filters</a> to see every run.
              </Empty>
            ) : (
              <Empty title="No runs yet">
                Run a contract with <code>evalmesh run</code>, or try <code>evalmesh demo</code>. It will show
                up here.
              </Empty>
            )}
            <Pager next={nextPageToken} />
          </>
        )}
      </Load>
    </>
  );
}

function RunTable({ runs }: { runs: Run[] }) {
  const hasHistory = useMayOpen()('history');
  return (
    <div className="card">
      <Table stacked headings={['Run', 'Result', 'Contract', 'Trials', 'By', '>Submitted']}>
        {runs.map((run) => (
          <tr key={run.runId}>
            <td>
              <b>
                <RunLink runId={run.runId} />
              </b>
            </td>
            <td className="narrow">
              <RunBadge run={run} />
              <small>{run.errorCode}</small>
            </td>
            <td>
              {hasHistory ? (
                <a className="subtle" href={pathTo('history', { contract: run.contractId })}>
                  {run.contractId}
                </a>
              ) : (
                run.contractId
              )}{' '}
              <span className="muted">{run.contractVersion}</span>
            </td>
            <td className={run.finishTime && !run.progress?.failed ? 'wide' : undefined}>
              <RunProgress run={run} />
            </td>
            <td className="muted wide" title={run.actor}>
              {nameOf(run.actor)}
            </td>
            <td className="number muted">
              <Time value={run.createTime} />
            </td>
          </tr>
        ))}
      </Table>
    </div>
  );
}
