// The registry as people use it: through the API, the command line and whole journalled runs.
import { createRequire } from 'node:module';
import { execa } from 'execa';
import { expect, it } from 'vitest';
import { RegistryService } from '../proto/gen/evalmesh/v1/registry_service_pb.js';
import { writeFiles } from './support/files.js';
import { testReplica } from './support/replica.js';
import { contractOf, localApi, solver } from './support/runs.js';
import { echo, portOf, startPlain, startSdk } from './support/services.js';

const SOLVER = { registryId: 'executor:solver', version: '1' };

async function startApi() {
  const replica = await testReplica();
  return { ...replica, registry: replica.client(RegistryService) };
}

it('lets a service register itself, run, and leave', async () => {
  const { url: server, apiKey, registry, run } = await startApi();
  const { executor } = solver();
  await expect(startSdk(executor, { register: { server, apiKey: 'wrong' } })).rejects.toThrow(
    'cannot register',
  );
  const service = await startSdk(executor, { register: { server, apiKey } });
  expect(await run(contractOf(60))).toMatchObject({ status: 'completed', verdict: 'PROGRESS' });
  await service.close();
  expect((await registry.getService(SOLVER)).service.endpoints).toEqual([]);
});

it('pages through the versions', async () => {
  const { registry } = await startApi();
  for (const version of 'cab')
    await registry.registerEndpoint({ endpoint: { url: (await startSdk(echo({ version }))).url } });
  const first = await registry.listServices({ pageSize: 2 });
  const second = await registry.listServices({ pageSize: 2, pageToken: first.nextPageToken });
  expect([first, second].map(({ services }) => services.map(({ version }) => version))).toEqual([
    ['a', 'b'],
    ['c'],
  ]);
  expect(second.nextPageToken).toBe('');
});

it('gives no verdict on a plain service that changed without losing a connection', async () => {
  let calls = 0;
  const server = await startPlain(
    () => {
      if (++calls === 30) server.description = { ...SOLVER, version: '2' };
      return { outputJson: '"yes"' };
    },
    { description: SOLVER },
  );
  const { status, errorCode, verdict } = await (await localApi([server.url])).run(contractOf(30));
  expect({ status, errorCode, verdict }).toEqual({
    status: 'failed',
    errorCode: expect.stringMatching(/identity.changed/i),
  });
});

it('gives no verdict on an SDK service that was swapped for other facets', async () => {
  const newcomer = solver({ fingerprintFacets: { model: 'other' } });
  const first = solver({
    execute() {
      if (first.calls.length === 10)
        server.close().then(() => startSdk(newcomer.executor, { port: portOf(server) }));
    },
  });
  const server = await startSdk(first.executor);
  const { status, errorCode, verdict } = await (await localApi([server.url])).run(contractOf(200));
  expect({ status, errorCode, verdict }).toEqual({
    status: 'failed',
    errorCode: expect.stringMatching(/identity.changed/i),
  });
  expect(newcomer.calls).toEqual([]);
});

it('adds, lists, shows, removes and retires from the command line', async () => {
  const { url: server, apiKey } = await startApi();
  const { url } = await startSdk(solver().executor);
  const entry = createRequire(import.meta.url).resolve('#entry/evalmesh');
  const env = { EVALMESH_SERVER: server, EVALMESH_API_KEY: apiKey };
  const cli = (...words) =>
    execa('node', [entry, 'registry', ...words], { env, cwd: writeFiles(), reject: false });

  expect((await cli('add', url)).stdout).toContain(`executor:solver@1  executor  ${url}`);
  const [shown, unknown, mistyped] = await Promise.all([
    cli('show', 'executor:solver@1', '--json'),
    cli('show', 'executor:solver@2'),
    cli('remove-endpoint', 'executor:solver@1', `${url}/other`),
  ]);
  expect(JSON.parse(shown.stdout).endpoints).toEqual([{ url, status: 'healthy', protocol: 'multiplex' }]);
  expect(unknown).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('its versions are "1"') });
  expect(mistyped).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(`it has ${url}`) });
  await Promise.all([cli('remove-endpoint', 'executor:solver@1', url), cli('retire', 'executor:solver@1')]);
  expect(JSON.parse((await cli('list', '--json')).stdout).services).toMatchObject([
    { ...SOLVER, endpoints: [], retireTime: expect.any(String) },
  ]);
});
