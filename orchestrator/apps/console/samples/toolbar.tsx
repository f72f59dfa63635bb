import { describeCohorts } from '../../../views/cohorts.js';
import { formatCount } from '../../../views/numbers.js';
import { describeTrials, listKinds } from '../../../views/samples.js';
import { useRole } from '../roles.js';
import { useFilter } from '../route.js';
import { Choice, Search } from '../ui/controls.js';
import { cohortsOf, TRIAL_PARAMS, trialsOf } from './list-query.js';
import type { Listed } from './listed.js';

export function Toolbar({ plan, list, params }: Listed) {
  const { counts, metrics, metric, variantIds, cohortIds, controlVariantId, treatmentVariantId } = list;
  const filter = useFilter();
  const hasGold = useRole('gold');
  const others = (variantId?: string) => variantIds.filter((id) => id !== variantId);
  const kinds = [
    { kind: undefined, count: counts?.total ?? 0 },
    ...listKinds(counts, controlVariantId !== undefined),
  ];
  const trials = trialsOf(params);
  const scope =
    (params.cohort ? '' : describeCohorts(cohortsOf(plan, params))) +
    (trials ? ` on which ${describeTrials(plan, metric?.metricId, trials)}` : '');
  const widen = () =>
    filter(Object.fromEntries([...TRIAL_PARAMS, 'analysis'].map((name) => [name, undefined])));
  return (
    <>
      <div className="row toolbar">
        <div className="segments">
          {kinds.map(({ kind, count }) => (
            <button
              key={kind ?? 'all'}
              type="button"
              aria-pressed={kind === params.filter}
              onClick={() => filter({ filter: kind })}
            >
              {kind ?? 'all'} <span className="muted">{formatCount(count)}</span>
            </button>
          ))}
        </div>
        <Search name="search" label={hasGold ? 'Search ids and text' : 'Search sample ids'} />
        {cohortIds.length > 0 && (
          <Choice name="cohort" label="Cohort" any="Any" value={params.cohort} options={cohortIds} />
        )}
        {metric && plan.labels?.metricId === metric.metricId && (
          <span className="muted">The judge's own scores</span>
        )}
        {metric && (
          <Choice
            name="metric"
            label="Metric"
            value={metric.metricId}
            options={metrics.map(({ metricId }) => metricId)}
          />
        )}
        {variantIds.length > 2 && (
          <>
            <Choice
              name="control"
              label="Control"
              value={controlVariantId}
              options={others(treatmentVariantId)}
            />
            <Choice
              name="treatment"
              label="Treatment"
              value={treatmentVariantId}
              options={others(controlVariantId)}
            />
          </>
        )}
      </div>
      {scope && (
        <div className="row" role="status">
          <span className="name">Only the samples{scope}.</span>
          <button type="button" onClick={widen}>
            Show the others too
          </button>
        </div>
      )}
    </>
  );
}
