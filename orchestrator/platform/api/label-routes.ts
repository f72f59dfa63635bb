import type { ConnectRouter } from '@connectrpc/connect';
import { LabelService } from '../../../proto/gen/evalmesh/v1/label_service_pb.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { authorize } from './caller.js';

const load = () => import('../labels/labelling.js');

export function addLabelRoutes(router: ConnectRouter, orchestrator: Orchestrator): void {
  const { store } = orchestrator;
  router.service(LabelService, {
    async listLabelQueues(_, context) {
      const { tenant } = authorize(context, 'labeller');
      return (await load()).listQueues(orchestrator, tenant);
    },

    async *listLabelItems(request, context) {
      const caller = authorize(context, 'labeller', 'gold');
      yield* (await load()).listItems(store, caller, request);
    },

    async claimLabelItem(request, context) {
      const caller = authorize(context, 'labeller');
      return (await load()).claimItem(store, caller, request);
    },

    async addLabels(request, context) {
      const caller = authorize(context, 'labeller');
      return (await load()).addLabels(store, caller, request);
    },
  });
}
