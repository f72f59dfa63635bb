// What the faults strike: three NATS nodes, two replicas and two services, each on a host of its own.
import { readFileSync } from 'node:fs';
import { expect, vi } from 'vitest';
import { parse } from 'yaml';
import { ConnectedRegistry } from '../../orchestrator/proxies/directory/connected-registry.js';
import { Child, freePorts } from '../support/child.js';
import { inPackage, LOOPBACK, startCluster } from '../support/cluster.js';
import { writeFile } from '../support/files.js';
import { createHosts } from './network.js';

/** Short, so that requests fail during an outage, and the runs have to wait. */
const OUTAGE_MS = 3000;
export const PATIENCE = { timeout: 300_000, interval: 200 };

export type Site = Awaited<ReturnType<typeof startSite>>;

export async function startSite() {
  const network = await createHosts(7);
  const hosts = network ?? Array(7).fill(LOOPBACK);
  const cluster = await startCluster({ hosts, maxFileStore: '12MB' });
  const store = await cluster.openStore();
  await store.access('default').append('operator', 'quota.set', { quota: 'none' });

  const callLog = writeFile('calls.log', '');
  // The cluster here runs nats.conf, which has no TLS.
  const { tls: _, nats, ...deployed } = parse(readFileSync(inPackage('deploy/evalmesh.yaml'), 'utf8'));
  // More runs than one replica has slots, so that each always has some to lose.
  const settings = { runSlots: 3, outageMs: OUTAGE_MS, logLevel: 'error' };
  const config = writeFile('evalmesh.yaml', { ...deployed, nats: { ...nats, tls: undefined }, ...settings });
  const allowEndpoints = hosts.slice(5).map(({ address }) => address);
  const allowed = allowEndpoints.flatMap((address) => ['--allow-endpoint', address]);
  const ports = await freePorts(2);
  const [replicas, services] = await Promise.all([
    Promise.all(
      hosts.slice(3, 5).map(async (host) => ({
        host,
        ...(await cluster.serve(store, ['--config', config, ...allowed], host)),
      })),
    ),
    Promise.all(
      hosts.slice(5).map(async (host, at) => {
        const program = [...host.prefix, process.execPath, inPackage('test/faults/service.mjs')];
        const variables = { HOST: host.address, PORT: ports[at], CALL_LOG: callLog };
        return { host, child: await new Child(program, /Serving/, variables).start() };
      }),
    ),
  ]);
  const registry = new ConnectedRegistry(store, { allowEndpoints });
  for (const [at, address] of allowEndpoints.entries())
    await registry.register({ tenant: 'default', actor: 'test' }, `http://${address}:${ports[at]}`);
  await registry.close();

  const nodes = Object.entries(cluster.nodes).map(([name, child], at) => ({ name, child, host: hosts[at] }));
  const members = [...nodes, ...replicas, ...services];
  const printed = new Map(members.map(({ child }) => [child, '']));
  const down = new Set<Child>();
  return {
    hasNetwork: network !== undefined,
    store,
    callLog,
    nodes,
    replicas,
    services,
    /** All that a member has printed, across its restarts. */
    outputOf: ({ child }) => printed.get(child) + child.output,

    /** Ends a member, which must not have ended by itself. */
    async end({ child }, signal: NodeJS.Signals) {
      down.add(child);
      expect(await child.end(signal), child.output).toBe(signal === 'SIGKILL' ? signal : 0);
    },

    /** As a supervisor would, since a replica does not start while NATS is down. */
    async start({ child }) {
      await vi.waitFor(() => {
        printed.set(child, printed.get(child) + child.output);
        return child.start();
      }, PATIENCE);
      down.delete(child);
      // The limit may have been raised while it started.
      if (nodes.some((node) => node.child === child)) child.signal('SIGHUP');
    },

    /** As an operator would, without a restart. */
    raiseLimit(bytes: number) {
      cluster.setMaxFileStore(`${Math.ceil(bytes)}`);
      for (const { child } of nodes) if (!down.has(child)) child.signal('SIGHUP');
    },
  };
}
