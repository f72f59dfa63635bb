import { queryOptions } from '@tanstack/react-query';
import type { Plan } from '../../../../schemas/plan.js';
import { isRace } from '../../../core/plan/race.js';
import { api, LIVE_POLL_MS } from '../api.js';

export const raceQuery = (runId: string, plan: Plan, isLive: boolean) =>
  queryOptions({
    queryKey: ['race', runId, isLive],
    queryFn: () => api.results.getRace({ runId }),
    enabled: isRace(plan),
    refetchInterval: isLive && LIVE_POLL_MS,
  });
