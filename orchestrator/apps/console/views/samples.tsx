import { keepPreviousData, usePrefetchQuery, useQuery } from '@tanstack/react-query';
import type { ListSamplesResponse } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { formatCount } from '../../../views/numbers.js';
import { api } from '../api.js';
import { type Params, pathTo } from '../paths.js';
import { SampleDetail } from '../report/sample-detail.js';
import { SampleTable } from '../report/sample-table.js';
import { useRole } from '../roles.js';
import { useFilter } from '../route.js';
import { Choice, Pager, Search } from '../ui/controls.js';
import { Card, Empty } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { RunFrame } from './run-frame.js';
import { Unreported } from './unreported.js';

const CHANGES = ['regressed', 'improved', 'unchanged'] as const;

interface Listed {
  plan: Plan;
  list: ListSamplesResponse;
  params: Params;
}

function requestOf({ run, metric, treatment, control, filter, search, page }: Params) {
  return {
    runId: run,
    metricId: metric,
    treatmentVariantId: treatment,
    controlVariantId: control,
    filter,
    search,
    pageToken: page,
  };
}

function listQuery(request: Parameters<typeof api.results.listSamples>[0]) {
  return {
    queryKey: ['samples', request],
    queryFn: () => api.results.listSamples(request),
    staleTime: Infinity,
  };
}

/** A large run's first listing builds a table on the server, so it starts while the overview is read. */
export function PrefetchSamples({ runId }: { runId: string }) {
  usePrefetchQuery(listQuery(requestOf({ run: runId })));
  return null;
}

export function SamplesView(params: Params) {
  return (
    <RunFrame>
      {({ run, plan, report }) =>
        report ? <Samples plan={plan} params={params} /> : <Unreported run={run} />
      }
    </RunFrame>
  );
}

function Samples({ plan, params }: Omit<Listed, 'list'>) {
  const query = useQuery({ ...listQuery(requestOf(params)), placeholderData: keepPreviousData });
  const Page = params.sample ? OneSample : SampleList;
  return <Load query={query}>{(list) => <Page plan={plan} list={list} params={params} />}</Load>;
}

function SampleList({ plan, list, params }: Listed) {
  const { counts, metrics, metric, variantIds, controlVariantId, treatmentVariantId } = list;
  const filter = useFilter();
  const others = (variantId?: string) => variantIds.filter((id) => id !== variantId);
  const kinds = ['total', ...(controlVariantId ? CHANGES : []), 'failed'] as const;
  return (
    <>
      <div className="row toolbar">
        <div className="segments">
          {kinds.map((kind) => (
            <button
              key={kind}
              type="button"
              aria-pressed={kind === (params.filter ?? 'total')}
              onClick={() => filter({ filter: kind === 'total' ? undefined : kind })}
            >
              {kind === 'total' ? 'all' : kind}{' '}
              <span className="muted">{formatCount(counts?.[kind] ?? 0)}</span>
            </button>
          ))}
        </div>
        <Search name="search" label="Search sample ids" />
        {metric && (
          <Choice
            name="metric"
            label="Metric"
            value={metric.metricId}
            options={metrics.map(({ metricId }) => metricId)}
          />
        )}
        {variantIds.length > 2 && (
          <>
            <Choice
              name="control"
              label="Control"
              value={controlVariantId}
              options={others(treatmentVariantId)}
            />
            <Choice
              name="treatment"
              label="Treatment"
              value={treatmentVariantId}
              options={others(controlVariantId)}
            />
          </>
        )}
      </div>
      {list.samples.length > 0 ? (
        <div className="card">
          <SampleTable
            plan={plan}
            list={list}
            linkTo={(sample) => pathTo('samples', { ...params, sample })}
          />
        </div>
      ) : (
        <Empty title="No sample matches">Try another filter, search or metric.</Empty>
      )}
      <Pager next={list.nextPageToken} />
    </>
  );
}

function OneSample({ plan, list, params }: Listed) {
  const { run: runId, sample: sampleId = '' } = params;
  const hasGold = useRole('gold');
  // Never kept: each showing is a read that the journal records, and that erasure can refuse.
  const content = useQuery({
    queryKey: ['sample', runId, sampleId],
    queryFn: () => api.results.getSample({ runId, sampleId }),
    enabled: hasGold,
    gcTime: 0,
  });
  const at = list.samples.findIndex((row) => row.sampleId === sampleId);
  // A link can name a sample that is on another page of the list.
  const search = { ...requestOf(params), search: sampleId, filter: undefined, pageToken: undefined };
  const found = useQuery({ ...listQuery({ ...search, order: 'dataset', pageSize: 1000 }), enabled: at < 0 });
  const row = list.samples[at] ?? found.data?.samples.find((each) => each.sampleId === sampleId);
  const step = (label: string, by: number) => {
    const sample = at < 0 ? undefined : list.samples[at + by]?.sampleId;
    return (
      sample && (
        <a className="button" href={pathTo('samples', { ...params, sample })}>
          {label}
        </a>
      )
    );
  };
  return (
    <>
      <div className="row spread">
        <h2 className="lead">
          <a href={pathTo('samples', { ...params, sample: undefined })}>Samples</a>{' '}
          <span className="muted">/</span> {sampleId}
        </h2>
        <div className="row">
          {step('Previous sample', -1)}
          {step('Next sample', 1)}
        </div>
      </div>
      {row && (
        <Card title={list.metric?.metricId ?? 'Calls'}>
          <SampleTable plan={plan} list={list} rows={[row]} />
        </Card>
      )}
      {hasGold ? (
        <Load query={content}>
          {(data) => (
            <>
              <SampleDetail plan={plan} content={data} pair={list} />
              <p className="muted">This read of gold is recorded in the access journal.</p>
            </>
          )}
        </Load>
      ) : (
        <Empty title="Your key shows scores, but no content">
          Inputs, expected answers, outputs and judges' reasons need a key with the role <code>gold</code>.
        </Empty>
      )}
    </>
  );
}
