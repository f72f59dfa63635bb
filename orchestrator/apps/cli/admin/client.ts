import { type Client, createClient } from '@connectrpc/connect';
import { AdminService } from '../../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import type { ServerFlags } from '../../server/config.js';
import { connect } from '../connect.js';
import { serverOf, type TargetOptions } from '../target.js';

export interface AdminOptions extends TargetOptions, Pick<ServerFlags, 'nats' | 'keysDir' | 'config'> {
  tenant?: string;
  json?: boolean;
}

type AdminClient = Client<typeof AdminService>;

export async function withAdmin<T>(
  options: AdminOptions,
  use: (admin: AdminClient) => Promise<T>,
): Promise<T> {
  const isRemote = serverOf(options) && !options.nats && !options.config;
  if (isRemote && options.tenant !== undefined)
    refuse(
      [],
      "through a server, the tenant is the key's own; drop --tenant, or add --data-dir, --nats or --config",
    );
  const { admin, close } = await (isRemote ? openRemote(options) : openDirect(options));
  try {
    return await use(admin);
  } finally {
    await close();
  }
}

async function openRemote(options: TargetOptions) {
  const { client, close } = await connect(options);
  return { admin: client(AdminService), close };
}

async function openDirect({ tenant = 'default', ...flags }: AdminOptions) {
  const [{ operatorOf }, { openServerStore }, { openLocalApi }] = await Promise.all([
    import('../../../platform/access/keys.js'),
    import('./store.js'),
    import('../../../platform/api/local.js'),
  ]);
  const operator = operatorOf(tenant);
  const store = await openServerStore(flags);
  const { transport, close } = await openLocalApi(store, [], operator);
  return { admin: createClient(AdminService, transport), close };
}
