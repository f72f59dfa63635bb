import type { ConnectRouter } from '@connectrpc/connect';
import { AdminService } from '../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { goldDays, ROLES } from '../../schemas/access-event.js';
import { refuse } from '../../schemas/errors.js';
import { code, optional, strict } from '../../schemas/fields.js';
import { createValidator } from '../../schemas/validate.js';
import { createKey, revokeKey } from '../access/keys.js';
import { Ledger } from '../access/ledger.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { authorize } from './caller.js';

const DEFAULT_PAGE_SIZE = 50;
const MAX_PAGE_SIZE = 500;
const settings = createValidator(strict({ reasonCode: optional(code), goldDays: optional(goldDays) }));

export function addAdminRoutes(router: ConnectRouter, { store }: Orchestrator): void {
  router.service(AdminService, {
    whoAmI(_, context) {
      const { tenant, actor, roles } = authorize(context, ...ROLES);
      return { tenant, actor, roles: [...roles] };
    },

    createKey: ({ name, roles }, context) => createKey(store, authorize(context, 'admin'), { name, roles }),

    async listKeys({ pageSize, pageToken }, context) {
      const { keys } = await Ledger.read(store, authorize(context, 'admin').tenant);
      if (!/^\d{0,9}$/.test(pageToken))
        refuse(['pageToken'], 'is not one that this list gave; leave it out to start again');
      const start = Number(pageToken);
      const end = start + Math.min(pageSize || DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE);
      return {
        keys: [...keys.values()].slice(start, end),
        nextPageToken: end < keys.size ? String(end) : '',
      };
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
      return { goldDays: (await Ledger.read(store, authorize(context, 'admin').tenant)).goldDays };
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
