import { useQuery } from '@tanstack/react-query';
import type {
  CompareRunsRequest,
  CompareRunsResponse,
} from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import { viewComparability, viewDifference, viewFlips } from '../../../views/comparison.js';
import { INTERVAL_HEADING } from '../../../views/estimate.js';
import { api, queries, recentRunsQuery, runQuery } from '../api.js';
import { IntervalChart } from '../charts/interval.js';
import { type Params, pathTo } from '../paths.js';
import { SampleDetail } from '../report/sample-detail.js';
import { goTo, readForm, useRoute } from '../route.js';
import { Gold } from '../samples/gold.js';
import { Choice, Pager } from '../ui/controls.js';
import { Card, dotted, Empty, PageHeading, Table, type Tone } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { Change, Gap } from '../ui/score-status.js';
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

export function CompareView(params: Params) {
  const { left, right, metric, page } = params;
  const request = {
    leftRunId: left,
    rightRunId: right,
    metricId: metric,
    pageToken: page,
    withFailures: true,
  };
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
          Before (A){' '}
          <input size={28} name="left" list="run-ids" placeholder="Run id" defaultValue={left} required />
        </label>
        <label className="row muted">
          After (B){' '}
          <input size={28} name="right" list="run-ids" placeholder="Run id" defaultValue={right} required />
        </label>
        <button type="submit">Compare</button>
        <datalist id="run-ids">
          {finished?.map(({ runId, contractId }) => (
            <option key={runId} value={runId} label={contractId} />
          ))}
        </datalist>
      </form>
      {isChosen ? (
        <Load query={query}>
          {(compared) =>
            params.sample ? <ComparedSample {...compared} params={params} /> : <Comparison {...compared} />
          }
        </Load>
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
          ({ name, subjectId, isLowerBetter, left, right, value, interval, plot, change, samples }) => (
            <tr key={JSON.stringify([subjectId, name])} className={TONES[change] ?? 'plain'}>
              <td className="name">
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
                {samples.map((text) => (
                  <small key={text}>{text}</small>
                ))}
              </td>
            </tr>
          ),
        )}
      </Table>
    </Card>
  );
}

function Flips(compared: Compared) {
  const { plan, differences, metricId, nextPageToken } = compared;
  const { sentence, rows } = viewFlips(plan, compared);
  return (
    <>
      <Card title="Samples that changed" note="Regressions first, and then new failures">
        <Choice
          name="metric"
          label="Metric"
          value={metricId}
          options={differences.flatMap(({ metric }) => metric?.metricId ?? [])}
        />
        <p className="muted">{sentence}</p>
        {rows.length > 0 && <FlipTable rows={rows} />}
      </Card>
      <Pager next={nextPageToken} />
    </>
  );
}

function FlipTable({ rows }: Pick<ReturnType<typeof viewFlips>, 'rows'>) {
  const { params } = useRoute();
  return (
    <Table stacked headings={['Sample', 'Variant', '>A', '>B', '>Change']}>
      {rows.map(({ subjectId: subject, sampleId: sample, leftSampleId, left, right, change }) => {
        const was = leftSampleId === sample ? undefined : leftSampleId;
        return (
          <tr key={JSON.stringify([subject, sample])}>
            <td className="name">
              {params.sample ? (
                sample
              ) : (
                <a href={pathTo('compare', { ...params, subject, sample, was })}>{sample}</a>
              )}
            </td>
            <td className="name">{subject}</td>
            <td className="number" data-label="A">
              {left}
            </td>
            <td className="number" data-label="B">
              {right}
            </td>
            <td className="number">
              {change === 'failed' ? <Gap status={change} /> : <Change change={change} />}
            </td>
          </tr>
        );
      })}
    </Table>
  );
}

/** One sample in both runs, whose outputs stand side by side as a control's and a treatment's do. */
function ComparedSample({ params, ...compared }: Compared & { params: Params }) {
  const { left, right, subject, sample, was = sample } = params;
  const { plan, comparability, metricId = 'Scores' } = compared;
  const pair = comparability?.subjects.find(({ subjectId }) => subjectId === subject);
  const rows = viewFlips(plan, compared).rows.filter(
    (row) => row.sampleId === sample && row.subjectId === subject,
  );
  const [before, after] = [`A: ${left}`, `B: ${right}`];
  async function readSide(label: string, runId?: string, sampleId?: string, variantId?: string) {
    const content = await api.results.getSample({ runId, sampleId });
    const own = content.trials.filter((trial) => trial.variantId === variantId);
    return { ...content, trials: own.map((trial) => ({ ...trial, variantId: label })) };
  }
  const read = () =>
    Promise.all([
      readSide(before, left, was, pair?.leftVariantId),
      readSide(after, right, sample, pair?.rightVariantId),
    ]);
  const back = pathTo('compare', { ...params, subject: undefined, sample: undefined, was: undefined });
  if (!pair)
    return (
      <Empty title="This link names no pair of variants">
        <a href={back}>See the comparison.</a>
      </Empty>
    );
  return (
    <>
      <h2 className="lead">
        <a href={back}>Samples that changed</a> <span className="muted">/</span> {sample}
      </h2>
      {rows.length > 0 && (
        <Card title={metricId}>
          <FlipTable rows={rows} />
        </Card>
      )}
      <Gold ids={[left, right, subject, sample, was]} read={read}>
        {([a, b]) => (
          <SampleDetail
            plan={plan}
            content={{ ...b, trials: [...a.trials, ...b.trials] }}
            pair={{ controlVariantId: before, treatmentVariantId: after }}
            roles={[pair.leftVariantId, pair.rightVariantId]}
          />
        )}
      </Gold>
    </>
  );
}
