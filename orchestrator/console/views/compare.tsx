import { useQuery } from '@tanstack/react-query';
import type {
  CompareRunsRequest,
  CompareRunsResponse,
} from '../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../schemas/plan.js';
import { formatCount, formatOf } from '../../presentation/numbers.js';
import { api, queries, recentRunsQuery, runQuery } from '../api.js';
import { IntervalChart } from '../charts/interval.js';
import { type Params, pathTo } from '../paths.js';
import { Change } from '../report/sample-table.js';
import { goTo, readForm } from '../route.js';
import { describeInterval, Reasons, rangeOf } from '../ui/comparability.js';
import { Choice, Pager } from '../ui/controls.js';
import { Card, dotted, Empty, PageHeading, Table, type Tone } from '../ui/layout.js';
import { Load } from '../ui/load.js';

const STATUSES: Record<string, [Tone, string]> = {
  compatible: ['plain', 'These runs were measured alike, so their scores can be compared.'],
  conditional: ['unsure', 'These runs can be compared only if the differences below do not matter to you.'],
  incompatible: ['fault', 'These runs were not measured alike, so no difference is shown.'],
};
const TONES: Record<string, Tone> = { regressed: 'bad', improved: 'good' };

type Compared = CompareRunsResponse & { plan: Plan };

async function compare(request: Partial<Omit<CompareRunsRequest, '$typeName'>>): Promise<Compared> {
  const comparison = await api.results.compareRuns(request);
  return { ...comparison, plan: (await queries.fetchQuery(runQuery(request.rightRunId ?? ''))).plan };
}

export function CompareView({ left, right, metric, page }: Params) {
  const request = { leftRunId: left, rightRunId: right, metricId: metric, pageToken: page };
  const isChosen = Boolean(left && right);
  const query = useQuery({
    queryKey: ['compare', request],
    queryFn: () => compare(request),
    enabled: isChosen,
  });
  const finished = useQuery(recentRunsQuery).data?.filter(({ finishTime }) => finishTime);
  return (
    <>
      <PageHeading title="Compare" />
      <form
        key={`${left} ${right}`}
        className="row toolbar"
        onSubmit={(event) => goTo('compare', readForm(event))}
      >
        <label className="row muted">
          Baseline <input name="left" list="run-ids" placeholder="Run id" defaultValue={left} required />
        </label>
        <label className="row muted">
          Candidate <input name="right" list="run-ids" placeholder="Run id" defaultValue={right} required />
        </label>
        <button type="submit">Compare</button>
        <datalist id="run-ids">
          {finished?.map(({ runId, contractId }) => (
            <option key={runId} value={runId} label={contractId} />
          ))}
        </datalist>
      </form>
      {isChosen ? (
        <Load query={query}>{(compared) => <Comparison {...compared} />}</Load>
      ) : (
        <Empty title="Choose two runs">
          You will see whether they were measured alike and, if so, what changed.
        </Empty>
      )}
    </>
  );
}

function Comparison(compared: Compared) {
  const { comparabilityStatus = '', sharedExecution, reasons = [] } = compared.comparability ?? {};
  const [tone, sentence] = STATUSES[comparabilityStatus] ?? [];
  return (
    <>
      <section className={`banner verdict ${tone}`} aria-label="Comparability">
        <h2>{comparabilityStatus.toUpperCase()}</h2>
        <p className="lead">{sentence}</p>
        {sharedExecution && <p>Both scored the same calls: they are one measurement, and not two.</p>}
        <Reasons reasons={reasons} />
      </section>
      {compared.differences.length > 0 && (
        <>
          <Differences {...compared} />
          <Flips {...compared} />
        </>
      )}
    </>
  );
}

function Differences({ plan, differences }: Compared) {
  return (
    <Card title="Differences" note="Candidate minus baseline, paired by sample">
      <Table stacked headings={['Metric', '>Baseline', '>Candidate', '', '>Difference', '>Change']}>
        {differences.map(
          ({ subjectId, metric, leftMean, rightMean, difference: found, change, ...flipped }) => {
            const { score, difference, unit } = formatOf(plan, metric?.metricId);
            return (
              <tr key={JSON.stringify([subjectId, metric])} className={TONES[change] ?? 'plain'}>
                <td>
                  <b>{metric?.metricId}</b>
                  <small>
                    {dotted(subjectId, metric?.direction === 'lower-is-better' && 'lower is better')}
                  </small>
                </td>
                <td className="number" data-label="Baseline">
                  {leftMean === undefined ? 'none' : score(leftMean)}
                </td>
                <td className="number" data-label="Candidate">
                  {rightMean === undefined ? 'none' : score(rightMean)}
                </td>
                <td className="plot">
                  {found?.estimate !== undefined && (
                    <IntervalChart
                      label={`The difference of ${subjectId} on ${metric?.metricId}`}
                      estimate={found.estimate}
                      interval={rangeOf(found.lower, found.upper)}
                      worstCase={rangeOf(found.worstCaseLower, found.worstCaseUpper)}
                      centre={0}
                      format={difference}
                    />
                  )}
                </td>
                <td className="end">
                  <b>{found?.estimate === undefined ? 'none' : difference(found.estimate) + unit}</b>
                  <small>{found && describeInterval(found, difference)}</small>
                </td>
                <td className="number">
                  <Change change={change} />
                  <small>
                    {formatCount(flipped.regressedSamples)} worse, {formatCount(flipped.improvedSamples)}{' '}
                    better
                  </small>
                </td>
              </tr>
            );
          },
        )}
      </Table>
    </Card>
  );
}

function Flips({
  plan,
  left: baseline,
  right: candidate,
  differences,
  flips,
  metricId,
  nextPageToken,
}: Compared) {
  const { score } = formatOf(plan, metricId);
  const link = (run: string | undefined, sample: string) =>
    pathTo('samples', { run, sample, metric: metricId });
  return (
    <>
      <Card title="Samples that changed" note="Regressions first">
        <Choice
          name="metric"
          label="Metric"
          value={metricId}
          options={differences.flatMap(({ metric }) => metric?.metricId ?? [])}
        />
        {flips.length === 0 ? (
          <p className="muted">No sample that both runs scored has changed on this metric.</p>
        ) : (
          <Table headings={['Sample', 'Variant', '>Baseline', '>Candidate', '>Change']}>
            {flips.map(({ subjectId, sampleId, left, right, change }) => (
              <tr key={JSON.stringify([subjectId, sampleId])}>
                <td>{sampleId}</td>
                <td>{subjectId}</td>
                <td className="number">
                  <a href={link(baseline?.runId, sampleId)}>{score(left)}</a>
                </td>
                <td className="number">
                  <a href={link(candidate?.runId, sampleId)}>{score(right)}</a>
                </td>
                <td className="number">
                  <Change change={change} />
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Card>
      <Pager next={nextPageToken} />
    </>
  );
}
