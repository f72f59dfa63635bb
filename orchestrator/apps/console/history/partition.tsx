import { INTERVAL_HEADING } from '../../../views/estimate.js';
import { runsOf, viewPartition } from '../../../views/history.js';
import { countOf } from '../../../views/numbers.js';
import { pathTo } from '../paths.js';
import { Badge, Card, dotted, Table } from '../ui/layout.js';
import { RunBadge, RunLink } from '../ui/run-status.js';
import { Sentences } from '../ui/sentences.js';
import { Time } from '../ui/values.js';
import type { Planned } from './history.js';

/** A partition's runs, and below them what parts it from the one before. */
export function PartitionCard({ partition, analysisId }: { partition: Planned; analysisId?: string }) {
  const { number, plan } = partition;
  const { heading, breakReasons, notices, measurements } = viewPartition(plan, partition, analysisId);
  const note = `${countOf(measurements.length, 'measurement')} in ${countOf(runsOf(partition).length, 'run')}, newest first, each with its ${INTERVAL_HEADING}`;
  return (
    <>
      <Card title={`Partition ${number}`} note={note}>
        <Table stacked headings={['Run', 'Result', 'Comparability', `>${heading}`, '']}>
          {measurements.toReversed().flatMap(({ rows }, at, all) =>
            rows.toReversed().map(({ run, value, interval, comparabilityStatus, reasons, notes }) => {
              const before = all[at + 1]?.rows.at(-1)?.run.runId;
              return (
                <tr key={run.runId} className={rows.length > 1 ? 'grouped' : undefined}>
                  <td className="run">
                    <b>
                      <RunLink runId={run.runId} />
                    </b>
                    <small>
                      <Time value={run.createTime} /> · {dotted(`version ${run.contractVersion}`, ...notes)}
                    </small>
                  </td>
                  <td className="narrow">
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
                    <Sentences texts={reasons} />
                  </td>
                  <td className="end">
                    <b>{value}</b>
                    <small>{interval}</small>
                  </td>
                  <td className="number narrow">
                    {before && <a href={pathTo('compare', { left: before, right: run.runId })}>Compare</a>}
                  </td>
                </tr>
              );
            }),
          )}
        </Table>
        <Sentences texts={notices} />
      </Card>
      {breakReasons.length > 0 && (
        <section className="banner break" aria-label="Break">
          <h2>Break: partition {number} cannot be compared with the run before it</h2>
          <Sentences texts={breakReasons} />
        </section>
      )}
    </>
  );
}
