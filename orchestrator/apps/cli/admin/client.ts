import type { DescService } from '@bufbuild/protobuf';
import { type Client, createClient } from '@connectrpc/connect';
import { AdminService } from '../../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import type { Principal } from '../../../platform/access/keys.js';
import type { ServerFlags } from '../../server/config.js';
import type { LocalApi } from '../../server/local.js';
import { withClient } from '../connect.js';
import { serverOf, type TargetOptions } from '../target.js';

export interface AdminOptions extends TargetOptions, Pick<ServerFlags, 'nats' | 'keysDir' | 'config'> {
  tenant?: string;
  json?: boolean;
}

export const withAdmin = <T>(
  options: AdminOptions,
  use: (admin: Client<typeof AdminService>) => Promise<T>,
) => withService(AdminService, options, use);

export const goesThroughServer = (options: AdminOptions) =>
  Boolean(serverOf(options) && !options.nats && !options.config);

export async function withService<Service extends DescService, T>(
  service: Service,
  options: AdminOptions,
  use: (client: Client<Service>) => Promise<T>,
): Promise<T> {
  if (!goesThroughServer(options))
    return asOperator(options, ({ transport }) => use(createClient(service, transport)));
  if (options.tenant !== undefined)
    refuse(
      [],
      "through a server, the tenant is the key's own; drop --tenant, or add --data-dir, --nats or --config",
    );
  return withClient(service, options, use);
}

/** Opens the store itself, and so needs no API key. */
export async function asOperator<T>(
  { tenant = 'default', ...flags }: AdminOptions,
  use: (api: LocalApi, operator: Principal) => Promise<T>,
): Promise<T> {
  const [{ operatorOf }, { openServerStore }, { openLocalApi }] = await Promise.all([
    import('../../../platform/access/keys.js'),
    import('./store.js'),
    import('../../server/local.js'),
  ]);
  const operator = operatorOf(tenant);
  const api = await openLocalApi(await openServerStore(flags), [], operator);
  return use(api, operator).finally(() => api.close());
}
