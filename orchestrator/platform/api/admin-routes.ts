import type { ConnectRouter } from '@connectrpc/connect';
import { AdminService } from '../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { goldDays, ROLES } from '../../../schemas/access-event.js';
import { code, optional, strict } from '../../../schemas/fields.js';
import { createValidator } from '../../../schemas/validate.js';
import { createKey, revokeKey } from '../access/keys.js';
import { AccessLedger } from '../access/ledger.js';
import { storageOf } from '../access/quota.js';
import { bookUsage, recountUsage } from '../access/usage.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { pageOf } from '../runs/paging.js';
import { authorize } from './caller.js';

const settings = createValidator(strict({ reasonCode: optional(code), goldDays: optional(goldDays) }));

export function addAdminRoutes(router: ConnectRouter, { store, shared }: Orchestrator): void {
  /** The room that an erasure makes can be used at once, on any replica. */
  const booked = <T>(erasure: Promise<T>) => erasure.finally(() => bookUsage(store).catch(() => {}));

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
      return booked((await import('../operations/erasure.js')).eraseGold(store, caller, runId, reasonCode));
    },

    async eraseUploads(_, context) {
      const caller = authorize(context, 'admin');
      const { eraseUploads } = await import('../operations/retention.js');
      return { erasedCount: await booked(eraseUploads(store, caller)) };
    },

    async getStorage(_, context) {
      const { tenant } = authorize(context, 'admin', 'dispatcher');
      // Only servers keep the count up to date.
      if (!shared) await recountUsage(store);
      const { usedBytes, quotaBytes, isDefault } = await storageOf(store, tenant);
      return {
        usedBytes: BigInt(usedBytes),
        quotaBytes: quotaBytes === Infinity ? undefined : BigInt(quotaBytes),
        isDefault,
      };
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
