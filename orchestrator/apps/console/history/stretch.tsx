import { INTERVAL_HEADING } from '../../../views/estimate.js';
import { type Series, type Stretch, viewStretch } from '../../../views/history.js';
import { countOf } from '../../../views/numbers.js';
import { pathTo } from '../paths.js';
import { Badge, Card, dotted, Table } from '../ui/layout.js';
import { RunBadge, RunLink } from '../ui/run-status.js';
import { Sentences } from '../ui/sentences.js';
import { Time } from '../ui/values.js';
import type { Planned } from './history.js';

/** Some of a partition's runs, and below them what parts them from the run before. */
export function StretchCard({ stretch, series }: { stretch: Stretch<Planned>; series: Series }) {
  const { number, plan } = stretch.partition;
  const { heading, breakReasons, notices, rows } = viewStretch(plan, stretch, series);
  const measurements = Map.groupBy(rows, ({ executionRunId }) => executionRunId);
  const note = `${countOf(measurements.size, 'measurement')} in ${countOf(rows.length, 'run')}, newest first, each with its ${INTERVAL_HEADING}`;
  return (
    <>
      <Card title={`Partition ${number}${stretch.isContinued ? ', continued' : ''}`} note={note}>
        <Table stacked headings={['Run', 'Result', 'Comparability', `>${heading}`, '']}>
          {rows.toReversed().map((row) => {
            const { run, value, interval, comparabilityStatus, reasons, notes, earlierRunId: before } = row;
            const isShared = measurements.get(row.executionRunId)?.length !== 1;
            return (
              <tr key={run.runId} className={isShared ? 'grouped' : undefined}>
                <td className="run name">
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
          })}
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
