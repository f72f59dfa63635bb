import { use } from 'react';
import { plannedVariants } from '../../../platform/results/variants.js';
import { INTERVAL_HEADING } from '../../../views/estimate.js';
import { formatCount, formatOf } from '../../../views/numbers.js';
import { listScores, type MetricScores } from '../../../views/scores.js';
import { DistributionChart } from '../charts/distribution.js';
import { Capped } from '../ui/capped.js';
import { Badge, Card, Table } from '../ui/layout.js';
import { Links, ToSamples } from './links.js';
import type { Reported } from './run-data.js';

const OPEN_METRICS = 6;
/** Longer names get two cards to a row, and not three. */
const LONG_NAME = 20;

export function Scores(props: Reported) {
  const metrics = listScores(props.plan, props.report).filter(({ rows }) =>
    rows.some(({ counts }) => counts),
  );
  if (metrics.length === 0) return null;
  const isRoomy = props.plan.variants.some(({ variantId }) => variantId.length > LONG_NAME);
  return (
    <Capped items={metrics} shown={OPEN_METRICS} noun="metric">
      {(some) => (
        <div className={isRoomy ? 'columns roomy' : 'columns'}>
          {some.map((metric) => (
            <MetricCard key={metric.metricId} {...props} {...metric} />
          ))}
        </div>
      )}
    </Capped>
  );
}

function MetricCard({ plan, report, metricId, name, isLowerBetter, rows }: Reported & MetricScores) {
  const { toSamples } = use(Links);
  const worse = rows
    .filter(({ isWorse, cohortAnalysisId }) => isWorse && !cohortAnalysisId)
    .map(({ variantId }) => variantId);
  return (
    <Card title={name} note={isLowerBetter && 'lower is better'}>
      <Table headings={['Variant', '>Score', `>${INTERVAL_HEADING}`]}>
        {rows.map(
          ({ label, variantId: variant, cohortAnalysisId: analysis, value, interval, counts }) =>
            counts && (
              <tr key={label}>
                <td className="name">
                  {label} {!analysis && worse.includes(variant) && <Badge tone="unsure">worse</Badge>}
                  <small>
                    <ToSamples scope={{ metric: metricId, variant, analysis, outcome: 'scored' }}>
                      {formatCount(counts.scored)} of {formatCount(counts.planned)} scored
                    </ToSamples>
                    {counts.failed > 0 && (
                      <>
                        {' · '}
                        <ToSamples scope={{ metric: metricId, variant, analysis, outcome: 'score-failed' }}>
                          {formatCount(counts.failed)} failed
                        </ToSamples>
                      </>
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
      {plan.labels?.metricId === metricId && <small>The judge's own scores, before the correction:</small>}
      <DistributionChart
        metricId={metricId}
        variants={plannedVariants(report)}
        bounds={scaleOf(plan, metricId)}
        format={formatOf(plan, metricId).score}
        linkTo={toSamples}
      />
    </Card>
  );
}

function scaleOf({ evaluators }: Reported['plan'], metricId: string): number[] {
  const metric = evaluators.flatMap(({ metrics }) => metrics).find((own) => own.metricId === metricId);
  return metric?.valueType === 'boolean' ? [0, 1] : Object.values(metric?.scale ?? {});
}
