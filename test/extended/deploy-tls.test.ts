import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { connect } from '@nats-io/transport-node';
import { execa, execaNode } from 'execa';
import { expect, test } from 'vitest';
import { provideNatsServer } from '../../orchestrator/store/server-binary.js';
import { CLUSTER } from '../../orchestrator/store/server-version.js';
import { Child, freePorts } from '../support/child.js';
import { inPackage } from '../support/cluster.js';
import { writeFiles } from '../support/files.js';

const FILES = ['make-passwords.sh', 'make-certificates.sh', 'nats.conf', 'nats-tls.conf', 'evalmesh.yaml'];
const CLI = inPackage('dist/evalmesh.js');

test('with the files of deploy/, a run goes over TLS on every hop', async () => {
  const cwd = writeFiles(
    Object.fromEntries(FILES.map((name) => [name, readFileSync(inPackage(`deploy/${name}`))])),
  );
  const inCopy = (name) => join(cwd, name);
  for (const script of FILES.slice(0, 2)) await execa('sh', [inCopy(script)]);
  const ports = await freePorts(12);
  const [servers, peers, monitors, [api, ...examples]] = [0, 3, 6, 9].map((from) =>
    ports.slice(from, from + 3).map((port) => `localhost:${port}`),
  );
  const portOf = (address) => address.split(':')[1];
  // What a container's mounts and host names would do.
  const edit = (name, change) => writeFileSync(inCopy(name), change(readFileSync(inCopy(name), 'utf8')));
  edit('nats-tls.conf', (text) => text.replaceAll('/tls/', inCopy('tls/nats/')));
  edit('evalmesh.yaml', (text) =>
    text
      .replaceAll('/tls/', inCopy('tls/orchestrator/'))
      .replace('/keys', inCopy('keys'))
      .replace(/nats-(\d)\.nats/g, (_, at) => servers[at]),
  );

  const env = {
    ...parseEnv(readFileSync(inCopy('.env'), 'utf8')),
    NODE_EXTRA_CA_CERTS: inCopy('tls/ca.pem'),
  };
  const natsServer = await provideNatsServer({ minimum: CLUSTER });
  const startNode = (server, at) =>
    new Child([natsServer, '-c', inCopy('nats-tls.conf')], /Server is ready/, {
      ...env,
      NATS_NAME: `nats-${at}`,
      NATS_LISTEN: server,
      NATS_MONITOR: monitors[at],
      NATS_CLUSTER_LISTEN: peers[at],
      NATS_ROUTES: JSON.stringify(peers.map((peer) => `nats://route:${env.NATS_ROUTE_PASSWORD}@${peer}`)),
      NATS_STORE_DIR: JSON.stringify(inCopy(`nats-${at}`)),
    }).start();
  const startExample = (kind, at) =>
    new Child([process.execPath, inPackage(`deploy/example/${kind}.mjs`)], /Serving .* https:/, {
      PORT: portOf(examples[at]),
      TLS_DIR: inCopy('tls/example'),
    }).start();
  await Promise.all([...servers.map(startNode), ...['executor', 'evaluator'].map(startExample)]);
  const config = ['--config', inCopy('evalmesh.yaml')];
  const own = [
    '--host',
    '127.0.0.1',
    '--port',
    portOf(api),
    '--allow-endpoint',
    'localhost',
    '--no-first-key',
  ];
  await new Child([process.execPath, CLI, 'serve', ...config, ...own], /is serving at https:/, env).start();

  const roles = ['--roles', 'registrar,dispatcher,viewer'];
  const { stdout: key } = await execaNode(CLI, ['keys', 'create', 'me', ...roles, ...config], { env });
  const client = { cwd, env: { ...env, EVALMESH_SERVER: `https://${api}`, EVALMESH_API_KEY: key } };
  for (const example of examples) await execaNode(CLI, ['registry', 'add', `https://${example}`], client);
  const { stdout } = await execaNode(
    CLI,
    ['run', inPackage('deploy/example/contract.yaml'), '--json'],
    client,
  );
  expect(JSON.parse(stdout)).toMatchObject({
    status: 'completed',
    coverage: { execution: { succeeded: 80 } },
  });

  await expect(fetch(`http://${api}/healthz`)).rejects.toThrow();
  const login = { servers, user: 'admin', pass: env.NATS_ADMIN_PASSWORD };
  await expect(connect({ ...login, tls: null })).rejects.toThrow(/tls/i);
  expect(await (await fetch(`http://${monitors[0]}/varz`)).json()).toMatchObject({
    tls_required: true,
    cluster: { tls_required: true, tls_verify: true },
  });
});
