// The topology of deploy/ as processes, with its own configuration files.
import { randomBytes } from 'node:crypto';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { createClient } from '@connectrpc/connect';
import { onTestFinished } from 'vitest';
import { createTransport } from '../../orchestrator/apps/client/transport.js';
import { createKey, operatorOf } from '../../orchestrator/platform/access/keys.js';
import { provideNatsServer } from '../../orchestrator/store/server-binary.js';
import { CLUSTER } from '../../orchestrator/store/server-version.js';
import { openStore, type Store } from '../../orchestrator/store/store.js';
import { Child, freePorts } from './child.js';
import { writeFiles } from './files.js';

const { resolve } = createRequire(import.meta.url);
export const inPackage = (path: string) => join(dirname(resolve('evalmesh/package.json')), path);

/** Where a process runs: its address, and the words that put a command there. */
export interface Host {
  address: string;
  prefix: string[];
}

export const LOOPBACK: Host = { address: '127.0.0.1', prefix: [] };

export async function startCluster({ maxFileStore = '', hosts = [LOOPBACK, LOOPBACK, LOOPBACK] } = {}) {
  const [command, ports] = await Promise.all([provideNatsServer({ minimum: CLUSTER }), freePorts(9)]);
  const directory = writeFiles();
  const deployed = inPackage('deploy/nats.conf');
  const config = maxFileStore ? join(directory, 'nats.conf') : deployed;
  /** A node reads it when it starts, and on SIGHUP. */
  function setMaxFileStore(size: string): void {
    const draft = join(directory, 'draft');
    writeFileSync(draft, readFileSync(deployed, 'utf8').replace(/(?<=max_file_store: ).*/, size));
    renameSync(draft, join(directory, 'nats.conf'));
  }
  if (maxFileStore) setMaxFileStore(maxFileStore);
  const passwords = Object.fromEntries(
    ['ROUTE', 'SYSTEM', 'ADMIN', 'ORCHESTRATOR', 'AUDITOR'].map((role) => [
      `NATS_${role}_PASSWORD`,
      `p${randomBytes(16).toString('hex')}`,
    ]),
  );
  const [servers, peers, monitors] = [0, 3, 6].map((from) =>
    ports.slice(from, from + 3).map((port, at) => `${hosts[at].address}:${port}`),
  );
  const routes = peers.map((peer) => `nats://route:${passwords.NATS_ROUTE_PASSWORD}@${peer}`);
  const nodes = Object.fromEntries(
    servers.map((server, at) => [
      `nats-${at}`,
      new Child([...hosts[at].prefix, command, '-c', config], /Server is ready/, {
        ...passwords,
        NATS_NAME: `nats-${at}`,
        NATS_LISTEN: server,
        NATS_MONITOR: monitors[at],
        NATS_CLUSTER_LISTEN: peers[at],
        NATS_ROUTES: JSON.stringify(routes),
        NATS_STORE_DIR: JSON.stringify(join(directory, `nats-${at}`)),
      }),
    ]),
  );
  await Promise.all(Object.values(nodes).map((node) => node.start()));

  const keysDir = join(directory, 'keys');
  const login = (user: string) => ({
    servers,
    user,
    password: passwords[`NATS_${user.toUpperCase()}_PASSWORD`],
  });
  return {
    nodes,
    keysDir,
    login,
    setMaxFileStore,
    async openStore(user = 'admin') {
      const store = await openStore({ nats: login(user), keysDir });
      onTestFinished(() => store.close());
      return store;
    },
    serve: (store: Store, args: string[], host?: Host) =>
      startServe(
        store,
        [...args, '--nats', servers.join(), '--keys-dir', keysDir],
        {
          NATS_ORCHESTRATOR_PASSWORD: passwords.NATS_ORCHESTRATOR_PASSWORD,
        },
        host,
      ),
  };
}

/** `evalmesh serve` in a process of its own, which keeps its port when it is started again. */
export async function startServe(store: Store, args: string[], env = {}, { address, prefix } = LOOPBACK) {
  const [port] = await freePorts(1);
  const own = ['--host', address, '--port', `${port}`, '--allow-endpoint', '127.0.0.1', '--no-first-key'];
  const command = [...prefix, process.execPath, resolve('#entry/evalmesh'), 'serve', ...own, ...args];
  const [child, { apiKey }] = await Promise.all([
    new Child(command, /is serving at/, env).start(),
    createKey(store, operatorOf('default'), { name: `test-${port}`, roles: ['dispatcher', 'admin'] }),
  ]);
  const transport = createTransport({ url: `http://${address}:${port}`, apiKey });
  return { child, client: (service) => createClient(service, transport) };
}
