import { plannedVariants } from '../../../platform/results/variants.js';
import { viewCohorts } from '../../../views/cohorts.js';
import { INTERVAL_HEADING } from '../../../views/estimate.js';
import { formatCount, formatOf } from '../../../views/numbers.js';
import { listScores, type MetricScores } from '../../../views/scores.js';
import { DistributionChart } from '../charts/distribution.js';
import { Capped } from '../ui/capped.js';
import { Card, dotted, Table } from '../ui/layout.js';
import type { Reported } from './run-data.js';

const OPEN_METRICS = 6;
const OPEN_COHORTS = 6;

export function Scores(props: Reported) {
  const metrics = listScores(props.plan, props.report).filter(({ rows }) =>
    rows.some(({ counts }) => counts),
  );
  if (metrics.length === 0) return null;
  return (
    <Capped items={metrics} shown={OPEN_METRICS} noun="metric">
      {(some) => (
        <div className="columns">
          {some.map((metric) => (
            <MetricCard key={metric.metricId} {...props} {...metric} />
          ))}
        </div>
      )}
    </Capped>
  );
}

function MetricCard(props: Reported & MetricScores) {
  const { plan, report, metricId, name, isLowerBetter, rows } = props;
  return (
    <Card title={name} note={isLowerBetter && 'lower is better'}>
      <Table headings={['Variant', '>Score', `>${INTERVAL_HEADING}`]}>
        {rows.map(
          ({ label, value, interval, counts }) =>
            counts && (
              <tr key={label}>
                <td>
                  {label}
                  <small>
                    {dotted(
                      `${formatCount(counts.scored)} of ${formatCount(counts.planned)} scored`,
                      counts.failed > 0 && `${formatCount(counts.failed)} failed`,
                    )}
                  </small>
                </td>
                <td className="number">
                  <b>{value}</b>
                </td>
                <td className="end">{interval || <span className="muted">not asked for</span>}</td>
              </tr>
            ),
        )}
      </Table>
      <DistributionChart
        metricId={metricId}
        variants={plannedVariants(report)}
        bounds={scaleOf(plan, metricId)}
        format={formatOf(plan, metricId).score}
      />
      <Cohorts {...props} />
    </Card>
  );
}

function scaleOf({ evaluators }: Reported['plan'], metricId: string): number[] {
  const metric = evaluators.flatMap(({ metrics }) => metrics).find((own) => own.metricId === metricId);
  return metric?.valueType === 'boolean' ? [0, 1] : Object.values(metric?.scale ?? {});
}

function Cohorts({ plan, report, metricId }: Reported & { metricId: string }) {
  const { title, variantIds, rows } = viewCohorts(plan, report, metricId);
  if (rows.length === 0) return null;
  return (
    <details open={rows.length <= OPEN_COHORTS}>
      <summary>{title}</summary>
      <Table headings={['Cohort', ...variantIds.map((variantId) => `>${variantId}`)]}>
        {rows.map(({ cohortId, cells }) => (
          <tr key={cohortId}>
            <td>{cohortId}</td>
            {variantIds.map((variantId, at) => (
              <td key={variantId} className="number">
                {cells[at]}
              </td>
            ))}
          </tr>
        ))}
      </Table>
    </details>
  );
}
