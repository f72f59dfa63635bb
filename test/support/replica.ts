import { createClient } from '@connectrpc/connect';
import { onTestFinished } from 'vitest';
import { createTransport } from '../../orchestrator/apps/client/transport.js';
import { type ReplicaOptions, startReplica } from '../../orchestrator/apps/server/replica.js';
import { createKey } from '../../orchestrator/platform/access/keys.js';
import { RunService } from '../../proto/gen/evalmesh/v1/run_service_pb.js';
import { ROLES } from '../../schemas/access-event.js';
import { writeFiles } from './files.js';
import type { TestNats } from './nats.js';
import { runsOf } from './runs.js';

interface TestReplicaOptions extends Partial<ReplicaOptions> {
  /** A NATS that replicas share. Without one, the replica has a data directory of its own. */
  nats?: Pick<TestNats, 'url' | 'keysDir'>;
  outageMs?: number;
  /** The URLs of services to register for the tenant `default`. */
  services?: string[];
}

/** A server in this process until the test ends, and clients that have every role in the tenant `default`. */
export async function testReplica({ nats, outageMs, services = [], ...options }: TestReplicaOptions = {}) {
  const store = nats ? { nats: { servers: [nats.url] }, keysDir: nats.keysDir } : { dataDir: writeFiles() };
  const replica = await startReplica({
    port: 0,
    drainMs: 0,
    logLevel: 'error',
    store: { ...store, outageMs },
    ...options,
  });
  onTestFinished(() => replica.close(0));
  const register = (url: string, tenant = 'default') =>
    replica.orchestrator.services.register({ tenant, actor: 'test' }, url);
  for (const url of services) await register(url);
  const keyFor = async (roles: readonly string[], tenant = 'default') =>
    (await createKey(replica.orchestrator.store, { tenant, actor: 'test' }, { name: 'test', roles })).apiKey;
  const apiKey = await keyFor(ROLES);
  const client = (service, key = apiKey) =>
    createClient(service, createTransport({ url: replica.url, apiKey: key }));
  return { ...replica, apiKey, keyFor, register, client, ...runsOf(client(RunService)) };
}
