import type { DescService } from '@bufbuild/protobuf';
import type { Client } from '@connectrpc/connect';
import { refuse } from '../../schemas/errors.js';
import { DEFAULT_DATA_DIR, type TargetOptions } from './target.js';

export interface Connection {
  client<Service extends DescService>(service: Service): Client<Service>;
  /** Rejects if a local run had to be given up. Race a watch against it. */
  lost: Promise<never>;
  close(): Promise<void>;
}

/** Every command is a client of the API, whether that is on a server or in this process. */
export async function connect(
  { server, dataDir }: TargetOptions,
  serviceUrls: readonly string[] = [],
): Promise<Connection> {
  const url = server ?? (dataDir === undefined ? process.env.EVALMESH_SERVER : undefined);
  const [{ transport, lost, close }, { createClient }] = await Promise.all([
    url ? connectRemote(url, serviceUrls) : connectLocal(dataDir ?? DEFAULT_DATA_DIR, serviceUrls),
    import('@connectrpc/connect'),
  ]);
  return { client: (service) => createClient(service, transport), lost, close };
}

async function connectRemote(url: string, serviceUrls: readonly string[]) {
  if (serviceUrls.length > 0)
    refuse(
      [],
      'a server calls only registered services; use "evalmesh registry add URL" instead of --service',
    );
  const { createTransport } = await import('../client/transport.js');
  return {
    transport: createTransport({ url, apiKey: process.env.EVALMESH_API_KEY }),
    lost: new Promise<never>(() => {}),
    close: async () => {},
  };
}

async function connectLocal(dataDir: string, serviceUrls: readonly string[]) {
  const { openStore } = await import('../jetstream/store.js');
  // The API's code loads while the broker starts.
  const [store, { openLocalApi }] = await Promise.all([
    openStore({ dataDir, onNotice: console.error }),
    import('../api/local.js'),
  ]);
  return openLocalApi(store, serviceUrls);
}
