// The URL of the Samples page, as a request.

import { ConnectError } from '@connectrpc/connect';
import { queryOptions } from '@tanstack/react-query';
import type { Plan } from '../../../../schemas/plan.js';
import type { TrialFilter } from '../../../platform/results/trial-query.js';
import { NO_CLASS, type SampleScope, sampleMetricOf } from '../../../views/samples.js';
import { api } from '../api.js';
import { type Params, pathTo } from '../paths.js';

/** The parameters that come from a count on the overview. */
export const TRIAL_PARAMS = [
  'variant',
  'outcome',
  'code',
  'unscored',
  'min',
  'above',
  'max',
  'below',
  'expected',
  'predicted',
];

export function pathToSamples(plan: Plan, run: string, scope: SampleScope): string {
  const given = Object.entries({ ...scope, metric: sampleMetricOf(plan, scope.metric) });
  return pathTo('samples', {
    run,
    ...Object.fromEntries(given.map(([name, value]) => [name, value?.toString()])),
  });
}

export function trialsOf(params: Params): TrialFilter | undefined {
  if (!TRIAL_PARAMS.some((name) => params[name])) return undefined;
  const {
    variant: variantId,
    outcome,
    code,
    unscored: unscoredMetricId,
    min,
    above,
    max,
    below,
    expected,
    predicted,
  } = params;
  const [minScore, aboveScore, maxScore, belowScore] = [min, above, max, below].map((end) =>
    end ? Number(end) : undefined,
  );
  const confusion = expected ? { expected, predicted: predicted === NO_CLASS ? '' : predicted } : undefined;
  return {
    variantId,
    outcome,
    code,
    unscoredMetricId,
    minScore,
    aboveScore,
    maxScore,
    belowScore,
    confusion,
  };
}

export function cohortsOf({ analyses }: Plan, { cohort, analysis }: Params) {
  if (cohort) return { includeCohortIds: [cohort] };
  return analyses.find(({ analysisId }) => analysisId === analysis)?.cohortFilter;
}

export const isErased = (error: unknown) => ConnectError.from(error).rawMessage.startsWith('GOLD_ERASED');

export function listQuery(plan: Plan, params: Params, hasGold = false) {
  const { run, metric, treatment, control, filter, page, sample } = params;
  const search = params.search?.trim();
  const request = {
    runId: run,
    metricId: metric,
    treatmentVariantId: treatment,
    controlVariantId: control,
    filter,
    search,
    searchContent: hasGold && Boolean(search),
    ...cohortsOf(plan, params),
    trials: trialsOf(params),
    pageToken: page,
    sampleId: sample,
  };
  return queryOptions({
    queryKey: ['samples', request],
    // Ids outlive an erasure.
    queryFn: ({ signal }) =>
      api.results.listSamples(request, { signal }).catch((error) => {
        if (!request.searchContent || !isErased(error)) throw error;
        return api.results.listSamples({ ...request, searchContent: false }, { signal });
      }),
    staleTime: Infinity,
  });
}
