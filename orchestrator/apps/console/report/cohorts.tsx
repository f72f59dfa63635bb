import { viewCohorts } from '../../../views/cohorts.js';
import { listScores } from '../../../views/scores.js';
import { Card } from '../ui/layout.js';
import type { Reported } from './run-data.js';
import { TextTable } from './text-table.js';

const OPEN_COHORTS = 12;

/** As wide as the page, since it has a column for each variant. */
export function Cohorts({ plan, report }: Reported) {
  const tables = listScores(plan, report)
    .map(({ metricId }) => ({ metricId, ...viewCohorts(plan, report, metricId) }))
    .filter(({ rows }) => rows.length > 0);
  if (tables.length === 0) return null;
  return (
    <Card title="Cohorts">
      {tables.map(({ metricId: metric, title, variantIds, rows }, at) => (
        <details key={metric} open={at === 0 && rows.length <= OPEN_COHORTS}>
          <summary>{title}</summary>
          <TextTable
            headings={['Cohort', ...variantIds.map((variantId) => `>${variantId}`)]}
            rows={rows.map(({ cohortId, cells }) => [cohortId, ...cells])}
            scopes={rows.map(({ cohortId: cohort }) => [
              { metric, cohort },
              ...variantIds.map((variant, column) => ({
                metric,
                cohort,
                variant,
                outcome: 'scored' as const,
                treatment: column > 0 ? variant : undefined,
              })),
            ])}
          />
        </details>
      ))}
    </Card>
  );
}
