import { countOf, formatOf } from '../../../views/numbers.js';
import { pathTo } from '../paths.js';
import { describeInterval, Reasons } from '../ui/comparability.js';
import { Badge, Card, Table } from '../ui/layout.js';
import { RunBadge, RunLink } from '../ui/run-status.js';
import { Time } from '../ui/values.js';
import { type Planned, resultOf, runsOf } from './history.js';

export function PartitionCard({ partition, analysisId }: { partition: Planned; analysisId?: string }) {
  const { measurements, number, plan } = partition;
  const note = `${countOf(measurements.length, 'measurement')} in ${countOf(runsOf(partition).length, 'run')}, newest first`;
  return (
    <Card title={`Partition ${number}`} note={note}>
      <Table stacked headings={['Run', 'Result', 'Comparability', `>${analysisId ?? 'Estimate'}`, '']}>
        {measurements.toReversed().flatMap(({ runs, executionRunId }, at, all) =>
          runs.toReversed().map((entry) => {
            const { run, comparabilityStatus, reasons, decisionAnalysisId } = entry;
            const { metricId, controlVariantId, estimate } = resultOf(entry, analysisId) ?? {};
            const { score, difference, unit } = formatOf(plan, metricId);
            const [format, suffix] = controlVariantId === undefined ? [score, ''] : [difference, unit];
            const before = all[at + 1]?.runs.at(-1)?.run?.runId;
            return (
              run && (
                <tr key={run.runId} className={runs.length > 1 ? 'grouped' : undefined}>
                  <td className="run">
                    <b>
                      <RunLink runId={run.runId} />
                    </b>
                    <small>
                      <Time value={run.createTime} /> · version {run.contractVersion}
                      {executionRunId !== run.runId && ` · same measurement as ${executionRunId}`}
                    </small>
                  </td>
                  <td className="narrow">
                    <RunBadge run={run} />
                    {decisionAnalysisId && decisionAnalysisId !== analysisId && (
                      <small>on {decisionAnalysisId}</small>
                    )}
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
                  </td>
                  <td className="end">
                    <b>{estimate?.estimate === undefined ? 'none' : format(estimate.estimate) + suffix}</b>
                    <small>{estimate && describeInterval(estimate, format)}</small>
                  </td>
                  <td className="number narrow">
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
