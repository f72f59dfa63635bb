import type { ConnectRouter, HandlerContext } from '@connectrpc/connect';
import { RegistryService } from '../../../proto/gen/evalmesh/v1/registry_service_pb.js';
import type { Entry } from '../../../registry/entry.js';
import { sortKey } from '../../../registry/registry.js';
import { refuse } from '../../../schemas/errors.js';
import { canonicalJson } from '../../../schemas/json.js';
import { identityDigest } from '../../../schemas/service.js';
import type { Orchestrator } from '../runs/orchestrator.js';
import { sizeOfPage } from '../runs/paging.js';
import { authorize } from './caller.js';

const reader = (context: HandlerContext) => authorize(context, 'registrar', 'dispatcher', 'viewer');

export function addRegistryRoutes(router: ConnectRouter, { services: registry }: Orchestrator): void {
  router.service(RegistryService, {
    async registerEndpoint({ endpoint }, context) {
      const caller = authorize(context, 'registrar');
      if (!endpoint) refuse(['endpoint'], 'is missing; send {"endpoint": {"url": "http://..."}}');
      return { services: (await registry.register(caller, endpoint)).map(toMessage) };
    },

    async removeEndpoint({ url, ...ref }, context) {
      return { service: toMessage(await registry.removeEndpoint(authorize(context, 'registrar'), ref, url)) };
    },

    async listServices({ pageSize, pageToken }, context) {
      const entries = await registry.list(reader(context).tenant);
      const after = Buffer.from(pageToken, 'base64url').toString();
      const rest = entries.filter((entry) => sortKey(entry) > after);
      const page = rest.slice(0, sizeOfPage(pageSize));
      const last = rest.length > page.length && page.at(-1);
      return {
        services: page.map(toMessage),
        nextPageToken: last ? Buffer.from(sortKey(last)).toString('base64url') : '',
      };
    },

    async getService(ref, context) {
      const { tenant } = reader(context);
      const entry = await registry.get(tenant, ref);
      return { service: toMessage(entry), health: await registry.checkHealth(tenant, entry) };
    },

    async retireService(ref, context) {
      return { service: toMessage(await registry.retire(authorize(context, 'registrar'), ref)) };
    },
  });
}

function toMessage({ descriptor, ...entry }: Entry) {
  const { registryId, version } = descriptor;
  const identity = { descriptorJson: canonicalJson(descriptor), identityDigest: identityDigest(descriptor) };
  return { registryId, version, ...identity, ...entry };
}
