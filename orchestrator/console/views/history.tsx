import { useQuery } from '@tanstack/react-query';
import { Fragment } from 'react';
import type { HistoryRun, Partition } from '../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Plan } from '../../../schemas/plan.js';
import { countOf, formatOf } from '../../presentation/numbers.js';
import { api, queries, recentRunsQuery, runQuery } from '../api.js';
import { TrendChart } from '../charts/trend.js';
import { type Params, pathTo } from '../paths.js';
import { describeInterval, Reasons } from '../ui/comparability.js';
import { Choice, Pager } from '../ui/controls.js';
import { Badge, Card, dotted, Empty, PageHeading, Table } from '../ui/layout.js';
import { Load } from '../ui/load.js';
import { RunBadge, RunLink } from '../ui/run-status.js';
import { Time } from '../ui/values.js';

type Planned = Partition & { plan: Plan; number: number };

/** Each partition comes with a plan, which says how its numbers read. */
async function loadHistory(contractId: string, pageToken?: string) {
  const history = await api.results.getContractHistory({ contractId, pageToken });
  const partitions = history.partitions.map(async (partition, at): Promise<Planned> => {
    const { plan } = await queries.fetchQuery(runQuery(runsOf(partition)[0]?.run?.runId ?? ''));
    return { ...partition, plan, number: at + 1 };
  });
  return { ...history, partitions: await Promise.all(partitions) };
}

const runsOf = ({ measurements }: Partition) => measurements.flatMap(({ runs }) => runs);
const resultOf = (run: HistoryRun | undefined, analysisId?: string) =>
  run?.estimates.find((each) => each.analysisId === analysisId);

export function HistoryView(params: Params) {
  const recent = useQuery(recentRunsQuery);
  return (
    <Load query={recent}>
      {(runs) => {
        const contractIds = runs.map(({ contractId }) => contractId);
        const contract = params.contract ?? contractIds[0];
        return (
          <>
            <PageHeading title="History" note="Only runs that were measured alike are joined.">
              {contract && <Choice name="contract" label="Contract" value={contract} options={contractIds} />}
            </PageHeading>
            {contract ? <History {...params} contract={contract} /> : <NoHistory />}
          </>
        );
      }}
    </Load>
  );
}

function NoHistory() {
  return (
    <Empty title="No finished runs yet">Each finished run of a contract adds a point to its history.</Empty>
  );
}

function History({ contract, analysis, page }: Params & { contract: string }) {
  const query = useQuery({
    queryKey: ['history', contract, page],
    queryFn: () => loadHistory(contract, page),
  });
  return (
    <Load query={query}>
      {({ partitions, nextPageToken }) => {
        const runs = partitions.flatMap(runsOf);
        if (runs.length === 0) return <NoHistory />;
        const analysisIds = runs.flatMap(({ estimates }) => estimates.map(({ analysisId }) => analysisId));
        const analysisId = [analysis, runs.at(-1)?.decisionAnalysisId, ...analysisIds].find(
          (id) => id && analysisIds.includes(id),
        );
        return (
          <>
            {analysisId && <Trend partitions={partitions} analysisId={analysisId} options={analysisIds} />}
            {partitions.toReversed().map((partition) => (
              <Fragment key={partition.partitionId}>
                <PartitionCard partition={partition} analysisId={analysisId} />
                {partition.breakReasons.length > 0 && (
                  <section className="banner break" aria-label="Break">
                    <h2>Break: partition {partition.number} cannot be compared with the run before it</h2>
                    <Reasons reasons={partition.breakReasons} />
                  </section>
                )}
              </Fragment>
            ))}
            <Pager next={nextPageToken} />
          </>
        );
      }}
    </Load>
  );
}

function Trend({
  partitions,
  analysisId,
  options,
}: {
  partitions: Planned[];
  analysisId: string;
  options: string[];
}) {
  const points = partitions.flatMap(({ measurements, number }) =>
    measurements.flatMap(({ runs }) => {
      const last = runs.findLast((run) => run.comparabilityStatus !== 'incompatible');
      const {
        estimate,
        worstCaseLower: lower,
        worstCaseUpper: upper,
      } = resultOf(last, analysisId)?.estimate ?? {};
      const isConditional = last?.comparabilityStatus === 'conditional';
      return last?.run
        ? [{ runId: last.run.runId, partition: number, estimate, lower, upper, isConditional }]
        : [];
    }),
  );
  const formats = partitions.flatMap((partition) =>
    runsOf(partition).flatMap((run) => {
      const result = resultOf(run, analysisId);
      return result ? [{ ...formatOf(partition.plan, result.metricId), result }] : [];
    }),
  );
  const [first] = formats;
  if (!first) return null;
  const isDifference = first.result.controlVariantId !== undefined;
  // A metric that changed its unit has none on the shared axis.
  const isAlike = formats.every(({ unit }) => unit === first.unit);
  const note = dotted(
    isAlike && isDifference && first.unit && `In${first.unit}`,
    first.result.direction === 'lower-is-better' && 'lower is better',
    'one point for each measurement',
    'bar: interval',
    points.some(({ isConditional }) => isConditional) && 'hollow: conditional',
  );
  return (
    <Card title="Trend" note={note}>
      <Choice name="analysis" label="Analysis" value={analysisId} options={options} />
      <TrendChart
        label={`${analysisId} over ${countOf(points.length, 'measurement')} in ${countOf(partitions.length, 'partition')}`}
        points={points}
        isDifference={isDifference}
        format={isAlike ? first[isDifference ? 'difference' : 'score'] : String}
      />
    </Card>
  );
}

function PartitionCard({ partition, analysisId }: { partition: Planned; analysisId?: string }) {
  const { measurements, number, plan } = partition;
  const note = `${countOf(measurements.length, 'measurement')} in ${countOf(runsOf(partition).length, 'run')}, newest first`;
  return (
    <Card title={`Partition ${number}`} note={note}>
      <Table stacked headings={['Run', 'Result', 'Comparability', '>Estimate', '']}>
        {measurements.toReversed().flatMap(({ runs, executionRunId }, at, all) =>
          runs.toReversed().map((entry) => {
            const { run, comparabilityStatus, reasons, notices } = entry;
            const { metricId, controlVariantId, estimate } = resultOf(entry, analysisId) ?? {};
            const { score, difference, unit } = formatOf(plan, metricId);
            const [format, suffix] = controlVariantId === undefined ? [score, ''] : [difference, unit];
            const before = all[at + 1]?.runs.at(-1)?.run?.runId;
            return (
              run && (
                <tr key={run.runId} className={runs.length > 1 ? 'grouped' : undefined}>
                  <td>
                    <b>
                      <RunLink runId={run.runId} />
                    </b>
                    <small>
                      <Time value={run.createTime} /> · version {run.contractVersion}
                      {executionRunId !== run.runId && ` · same measurement as ${executionRunId}`}
                    </small>
                  </td>
                  <td>
                    <RunBadge run={run} />
                  </td>
                  <td className="notes">
                    {comparabilityStatus === 'compatible' ? (
                      <span className="muted">compatible</span>
                    ) : (
                      <Badge tone={comparabilityStatus === 'conditional' ? 'unsure' : 'fault'}>
                        {comparabilityStatus}
                      </Badge>
                    )}
                    <Reasons reasons={reasons} />
                    {notices.map((notice) => (
                      <p key={notice}>{notice}</p>
                    ))}
                  </td>
                  <td className="end">
                    <b>{estimate?.estimate === undefined ? 'none' : format(estimate.estimate) + suffix}</b>
                    <small>{estimate && describeInterval(estimate, format)}</small>
                  </td>
                  <td className="number">
                    {before && <a href={pathTo('compare', { left: before, right: run.runId })}>Compare</a>}
                  </td>
                </tr>
              )
            );
          }),
        )}
      </Table>
    </Card>
  );
}
