import type { ConnectRouter } from '@connectrpc/connect';
import { AdminService } from '../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { goldDays, ROLES } from '../../../schemas/access-event.js';
import { code, optional, strict } from '../../../schemas/fields.js';
import { createValidator } from '../../../schemas/validate.js';
import { createKey, revokeKey } from '../access/keys.js';
import { AccessLedger } from '../access/ledger.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { pageOf } from '../runs/paging.js';
import { authorize } from './caller.js';

const settings = createValidator(strict({ reasonCode: optional(code), goldDays: optional(goldDays) }));

export function addAdminRoutes(router: ConnectRouter, { store }: Orchestrator): void {
  router.service(AdminService, {
    whoAmI(_, context) {
      const { tenant, actor, roles, expireTime } = authorize(context, ...ROLES);
      return { tenant, actor, roles: [...roles], expireTime };
    },

    createKey: ({ name, roles, expireTime }, context) =>
      createKey(store, authorize(context, 'admin'), { name, roles, expireTime }),

    async listKeys(query, context) {
      const { keys } = await AccessLedger.read(store, authorize(context, 'admin').tenant);
      const { items, nextPageToken } = pageOf([...keys.values()], query);
      return { keys: items, nextPageToken };
    },

    async revokeKey({ keyId }, context) {
      return { key: await revokeKey(store, authorize(context, 'admin'), keyId) };
    },

    async eraseGold({ runId, reasonCode }, context) {
      const caller = authorize(context, 'admin');
      settings.parse({ reasonCode });
      return (await import('../operations/erasure.js')).eraseGold(store, caller, runId, reasonCode);
    },

    async getRetention(_, context) {
      return { goldDays: (await AccessLedger.read(store, authorize(context, 'admin').tenant)).goldDays };
    },

    async setRetention(request, context) {
      const { tenant, actor } = authorize(context, 'admin');
      await store
        .access(tenant)
        .append(actor, 'retention.set', settings.parse({ goldDays: request.goldDays }));
      return {};
    },
  });
}
