import type { ConnectRouter } from '@connectrpc/connect';
import { type ExportRunRequest, ResultService } from '../../../proto/gen/evalmesh/v1/result_service_pb.js';
import type { Caller } from '../../../schemas/access-event.js';
import type { Store } from '../../store/store.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { authorize } from './caller.js';

/** Writes a result in a format, in parts. Whoever asks for gold has been found to have the role. */
export type Exporter = (store: Store, caller: Caller, request: ExportRunRequest) => AsyncIterable<string>;

// A command that only runs a contract needs none of this code.
const load = () => import('../results/results.js');

export function addResultRoutes(
  router: ConnectRouter,
  orchestrator: Orchestrator,
  exportRun: Exporter,
): void {
  const { store } = orchestrator;
  router.service(ResultService, {
    async listSamples(query, context) {
      const { tenant, actor } = authorize(context, 'viewer');
      const readsGold = (query.searchContent || query.trials?.confusion) && authorize(context, 'gold');
      const { createContentSearch, listSamples, openResult } = await load();
      const result = await openResult(store, { tenant, runId: query.runId });
      return listSamples(
        result,
        query,
        readsGold && createContentSearch(store, result, actor, context.signal),
      );
    },

    async previewSamples({ runId, sampleIds }, context) {
      const { tenant, actor } = authorize(context, 'gold');
      const { openResult, previewSamples } = await load();
      return previewSamples(store, await openResult(store, { tenant, runId }), actor, sampleIds);
    },

    async getSample({ runId, sampleId }, context) {
      const { tenant, actor } = authorize(context, 'gold');
      const { getSample, openResult } = await load();
      return getSample(store, await openResult(store, { tenant, runId }), actor, sampleId);
    },

    async getRanking({ runId }, context) {
      const { tenant } = authorize(context, 'viewer');
      const { openFinished, rankVariants } = await load();
      const { plan, report } = await openFinished(store, { tenant, runId });
      return rankVariants(plan, report) ?? {};
    },

    async getRace({ runId }, context) {
      const { tenant } = authorize(context, 'viewer', 'dispatcher');
      return (await load()).getRace(orchestrator, { tenant, runId });
    },

    async compareRuns(query, context) {
      const { tenant } = authorize(context, 'viewer');
      return (await load()).compareRuns(store, tenant, query);
    },

    async getContractHistory(query, context) {
      const { tenant } = authorize(context, 'viewer');
      return (await load()).contractHistory(orchestrator, tenant, query);
    },

    async *exportRun(request, context) {
      const caller = authorize(context, request.gold ? 'gold' : 'viewer');
      for await (const text of exportRun(store, caller, request)) yield { text };
    },

    async rebuildViews(_, context) {
      const { tenant } = authorize(context, 'admin');
      return (await load()).rebuildViews(orchestrator, tenant);
    },
  });
}
