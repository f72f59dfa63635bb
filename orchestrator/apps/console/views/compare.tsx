import { useQuery } from '@tanstack/react-query';
import type {
  CompareRunsRequest,
  CompareRunsResponse,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { viewComparability, viewDifference, viewFlips } from '../../../views/comparison.js';
import { INTERVAL_HEADING } from '../../../views/estimate.js';
import { formatCount } from '../../../views/numbers.js';
import { api, queries, recentRunsQuery, runQuery } from '../api.js';
import { IntervalChart } from '../charts/interval.js';
import { type Params, pathTo } from '../paths.js';
import { goTo, readForm } from '../route.js';
import { Choice, Pager } from '../ui/controls.js';
import { Card, dotted, Empty, PageHeading, Table, type Tone } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { Change } from '../ui/score-status.js';
import { Sentences } from '../ui/sentences.js';

const STATUS_TONES: Record<string, Tone> = {
  compatible: 'plain',
  conditional: 'unsure',
  incompatible: 'fault',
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
          Before (A) <input name="left" list="run-ids" placeholder="Run id" defaultValue={left} required />
        </label>
        <label className="row muted">
          After (B) <input name="right" list="run-ids" placeholder="Run id" defaultValue={right} required />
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
  const { status, sentence, reasons, notes } = viewComparability(compared);
  return (
    <>
      <section className={`banner verdict ${STATUS_TONES[status]}`} aria-label="Comparability">
        <h2>{status.toUpperCase()}</h2>
        <p className="lead">{sentence}</p>
        <Sentences texts={[...reasons, ...notes]} />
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
  const rows = differences
    .map((row) => ({ ...row, ...viewDifference(plan, row) }))
    .sort((a, b) => Number(b.change in TONES) - Number(a.change in TONES));
  return (
    <Card title="Differences" note={`B minus A, paired by sample, with its ${INTERVAL_HEADING}`}>
      <Table stacked headings={['Metric', '>A', '>B', '', '>B - A', '>Change']}>
        {rows.map(
          ({ name, subjectId, isLowerBetter, left, right, value, interval, plot, change, ...flipped }) => (
            <tr key={JSON.stringify([subjectId, name])} className={TONES[change] ?? 'plain'}>
              <td>
                <b>{name}</b>
                <small>{dotted(subjectId, isLowerBetter && 'lower is better')}</small>
              </td>
              <td className="number" data-label="A">
                {left}
              </td>
              <td className="number" data-label="B">
                {right}
              </td>
              <td className="plot">
                {plot.estimate !== undefined && (
                  <IntervalChart
                    label={`The difference of ${subjectId} on ${name}`}
                    {...plot}
                    alongside={rows
                      .filter((other) => other.name === name)
                      .map((other) => other.plot.worstCase)}
                    centre={0}
                  />
                )}
              </td>
              <td className="end">
                <b>{value}</b>
                <small>{interval}</small>
              </td>
              <td className="number">
                <Change change={change} />
                <small>
                  {formatCount(flipped.regressedSamples)} worse, {formatCount(flipped.improvedSamples)} better
                </small>
              </td>
            </tr>
          ),
        )}
      </Table>
    </Card>
  );
}

function Flips(compared: Compared) {
  const { plan, left: before, right: after, differences, metricId, nextPageToken } = compared;
  const { sentence, rows } = viewFlips(plan, compared);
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
        <p className="muted">{sentence}</p>
        {rows.length > 0 && (
          <Table headings={['Sample', 'Variant', '>A', '>B', '>Change']}>
            {rows.map(({ subjectId, sampleId, left, right, change }) => (
              <tr key={JSON.stringify([subjectId, sampleId])}>
                <td>{sampleId}</td>
                <td>{subjectId}</td>
                <td className="number">
                  <a href={link(before?.runId, sampleId)}>{left}</a>
                </td>
                <td className="number">
                  <a href={link(after?.runId, sampleId)}>{right}</a>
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
