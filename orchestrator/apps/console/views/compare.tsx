import { useQuery } from '@tanstack/react-query';
import type {
  CompareRunsRequest,
  CompareRunsResponse,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { formatCount, formatOf } from '../../../views/numbers.js';
import { explainRows, SHARED_CALLS } from '../../../views/reuse.js';
import { api, queries, recentRunsQuery, runQuery } from '../api.js';
import { IntervalChart, rangeOf } from '../charts/interval.js';
import { type Params, pathTo } from '../paths.js';
import { goTo, readForm } from '../route.js';
import { describeInterval, Reasons } from '../ui/comparability.js';
import { Choice, Pager } from '../ui/controls.js';
import { Card, dotted, Empty, PageHeading, Table, type Tone } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { Change } from '../ui/score-status.js';

const STATUSES: Record<string, [Tone, string]> = {
  compatible: ['plain', 'These runs were measured alike, so their scores can be compared.'],
  conditional: ['unsure', 'These runs can be compared, with the reservations below.'],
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
          Before <input name="left" list="run-ids" placeholder="Run id" defaultValue={left} required />
        </label>
        <label className="row muted">
          After <input name="right" list="run-ids" placeholder="Run id" defaultValue={right} required />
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
  const runIds = new Map([
    ['left', compared.left?.runId],
    ['right', compared.right?.runId],
  ]);
  const [tone, sentence] = STATUSES[comparabilityStatus] ?? [];
  return (
    <>
      <section className={`banner verdict ${tone}`} aria-label="Comparability">
        <h2>{comparabilityStatus.toUpperCase()}</h2>
        <p className="lead">{sentence}</p>
        {explainRows(compared.rows) && <p>{explainRows(compared.rows)}</p>}
        {sharedExecution && <p>{SHARED_CALLS}</p>}
        <Reasons
          reasons={reasons.map((reason) => ({
            ...reason,
            paths: reason.paths.map((path) => runIds.get(path) ?? path),
          }))}
        />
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
  const clearFirst = differences.toSorted((a, b) => Number(b.change in TONES) - Number(a.change in TONES));
  return (
    <Card title="Differences" note="After minus before, paired by sample">
      <Table stacked headings={['Metric', '>Before', '>After', '', '>Difference', '>Change']}>
        {clearFirst.map(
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
                <td className="number" data-label="Before">
                  {leftMean === undefined ? 'none' : score(leftMean)}
                </td>
                <td className="number" data-label="After">
                  {rightMean === undefined ? 'none' : score(rightMean)}
                </td>
                <td className="plot">
                  {found?.estimate !== undefined && (
                    <IntervalChart
                      label={`The difference of ${subjectId} on ${metric?.metricId}`}
                      estimate={found.estimate}
                      interval={rangeOf(found.lower, found.upper)}
                      worstCase={rangeOf(found.worstCaseLower, found.worstCaseUpper)}
                      alongside={differences
                        .filter((other) => other.metric?.metricId === metric?.metricId)
                        .map(({ difference: own }) => rangeOf(own?.worstCaseLower, own?.worstCaseUpper))}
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

function Flips({ plan, left: before, right: after, differences, flips, metricId, nextPageToken }: Compared) {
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
          <Table headings={['Sample', 'Variant', '>Before', '>After', '>Change']}>
            {flips.map(({ subjectId, sampleId, left, right, change }) => (
              <tr key={JSON.stringify([subjectId, sampleId])}>
                <td>{sampleId}</td>
                <td>{subjectId}</td>
                <td className="number">
                  <a href={link(before?.runId, sampleId)}>{score(left)}</a>
                </td>
                <td className="number">
                  <a href={link(after?.runId, sampleId)}>{score(right)}</a>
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
