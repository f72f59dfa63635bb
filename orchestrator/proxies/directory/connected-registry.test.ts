import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import type { Caller } from '../../../schemas/access-event.js';
import { defineJudge } from '../../../services/sdk/sdk.entry.js';
import { startNats, type TestNats } from '../../../test/support/nats.js';
import { callOf, ECHO, echo, portOf, startPlain, startSdk } from '../../../test/support/services.js';
import type { Store } from '../../store/store.js';
import { attachServices } from './attached.js';
import { ConnectedRegistry } from './connected-registry.js';

let nats: TestNats;
let store: Store;
let caller: Caller;

beforeAll(async () => {
  nats = await startNats();
  store = await nats.openStore();
});
afterAll(() => nats.stop());
beforeEach(() => {
  caller = { tenant: randomUUID(), actor: 'tester' };
});

function open(policy, on = store) {
  const registry = new ConnectedRegistry(on, policy);
  onTestFinished(() => registry.close());
  return registry;
}

const resolve = async (registry, ref = ECHO, options = {}, kind = 'executor') =>
  (await registry.load(caller.tenant, options)).resolve(kind, ref, ['executor']);

async function journal() {
  const kinds = [];
  for await (const { eventKind } of store.access(caller.tenant).events()) kinds.push(eventKind);
  return kinds;
}

it('resolves exactly the version named, for its own tenant only', async () => {
  const registry = open();
  for (const version of ['2', '1']) await registry.register(caller, await startSdk(echo({ version })));
  expect(await (await resolve(open({}, await nats.openStore()))).execute(callOf('hi'))).toMatchObject({
    output: 'hi',
  });
  await expect(resolve(registry, { ...ECHO, version: '1.0' })).rejects.toThrow(
    'executor.version: executor:echo@1.0 is not registered; its versions are "1", "2"',
  );
  await expect(resolve(registry, { ...ECHO, registryId: 'executor:eco' })).rejects.toThrow(
    'did you mean "executor:echo"',
  );
  await expect(resolve(registry, ECHO, {}, 'judge')).rejects.toThrow('of the kind executor, not judge');
  expect(await registry.list('another')).toEqual([]);
  await expect(registry.retire({ ...caller, tenant: 'another' }, ECHO)).rejects.toThrow(/registry add URL"$/);
});

it('refuses other content under a version, with the difference, and adds nothing', async () => {
  const registry = open();
  await registry.register(caller, await startSdk(echo({ fingerprintFacets: { model: 'small' } })));
  const judge = defineJudge({ registryId: 'judge:a', version: '1', invoke: () => ({ output: '' }) });
  const changed = await startSdk([judge, echo({ fingerprintFacets: { model: 'large' } })]);
  await expect(registry.register(caller, changed)).rejects.toThrow(
    'fingerprintFacets.model: was "small", now "large"',
  );
  expect(await registry.list(caller.tenant)).toMatchObject([{ endpoints: { length: 1 } }]);
});

it('gives a version one meaning, and loses no endpoint, when replicas race', async () => {
  const replicas = [open(), open({}, await nats.openStore())];
  const servers = await Promise.all(
    [0, 1, 0, 1, 0, 1].map((model) => startSdk(echo({ fingerprintFacets: { model } }))),
  );
  const outcomes = await Promise.allSettled(
    servers.map((server, at) => replicas[at % 2].register(caller, server)),
  );
  const { descriptor, endpoints } = await replicas[0].get(caller.tenant, ECHO);
  const winners = servers.filter((_, at) => at % 2 === descriptor.fingerprintFacets.model);
  expect(endpoints.map(({ url }) => url)).toEqual(winners.map(({ url }) => url).sort());
  expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(3);
});

it('lets a run follow endpoints as they come and go, and journals each change once', async () => {
  const registry = open();
  const [a, b] = await Promise.all(
    [...'ab'].map((output) => startSdk(echo({ execute: () => ({ output }) }))),
  );
  await registry.register(caller, a);
  await registry.register(caller, `${a.url}/`);
  const executor = await resolve(registry);
  expect(await executor.execute(callOf(0))).toMatchObject({ output: 'a' });
  await registry.register(caller, b);
  await registry.removeEndpoint(caller, ECHO, a.url);
  await registry.removeEndpoint(caller, ECHO, a.url);
  await vi.waitFor(
    async () => expect(await executor.execute(callOf(0))).toMatchObject({ output: 'b' }),
    30_000,
  );
  expect(await journal()).toEqual(['service.registered', 'service.registered', 'service.endpoint-removed']);
});

it('puts an attached service before the stored one of its version', async () => {
  await open().register(caller, await startSdk(echo()));
  await open().register(caller, await startSdk(echo({ version: '2' })));
  const edited = echo({ fingerprintFacets: { draft: true }, execute: () => ({ output: 'edited' }) });
  const local = open(await attachServices([await startSdk(edited)]));
  expect(await (await resolve(local)).execute(callOf(0))).toMatchObject({ output: 'edited' });
  expect(await (await resolve(local, { ...ECHO, version: '2' })).execute(callOf(0))).toMatchObject({
    output: 0,
  });
});

it('changes nothing that it could not journal', async () => {
  const registry = open();
  await expect(registry.register({ ...caller, actor: '' }, await startSdk(echo()))).rejects.toThrow('actor');
  expect(await registry.list(caller.tenant)).toEqual([]);
});

it('closes a retired version to new runs only', async () => {
  const registry = open();
  const server = await startSdk(echo());
  await registry.register(caller, server);
  expect(await registry.retire(caller, ECHO)).toEqual(await registry.retire(caller, ECHO));
  await expect(resolve(registry)).rejects.toThrow('executor:echo@1 is retired');
  await expect(registry.register(caller, server)).rejects.toThrow('is retired');
  expect(await (await resolve(registry, ECHO, { includeRetired: true })).execute(callOf(1))).toMatchObject({
    output: 1,
  });
  expect(await journal()).toEqual(['service.registered', 'service.retired']);
});

it('reports the health of each endpoint, and calls only the right service', async () => {
  const registry = open();
  const start = () => startPlain(({ inputJson }) => ({ outputJson: inputJson }));
  const servers = (await Promise.all([start(), start(), start()])).sort((a, b) => (a.url < b.url ? -1 : 1));
  for (const server of servers) await registry.register(caller, server);
  await servers[0].close();
  servers[1].description = { ...ECHO, version: '2' };
  expect(await (await resolve(registry)).execute(callOf(1))).toMatchObject({ output: 1 });
  expect(await registry.checkHealth(caller.tenant, await registry.get(caller.tenant, ECHO))).toMatchObject([
    { status: 'unreachable', problem: 'cannot connect (ECONNREFUSED)' },
    { status: 'mismatched', problem: 'it serves executor:echo@2' },
    { status: 'healthy', protocol: 'connect' },
  ]);
});

it('holds to the allow-lists when registering, and again when connecting', async () => {
  vi.stubEnv('SERVICE_TOKEN', 'sesame');
  const execute = vi.fn(() => ({ output: 1 }));
  const [server, other] = [await startSdk(echo({ execute }), { token: 'sesame' }), await startSdk(echo())];
  const address = { url: server.url, tokenRef: 'env:SERVICE_TOKEN' };
  const allowSecrets = ['env:SERVICE_*'];
  const narrow = [open(), open({ allowSecrets, allowEndpoints: [`127.0.0.1:${portOf(other)}`] })];
  await expect(narrow[0].register(caller, address)).rejects.toThrow('--allow-secret');
  await expect(narrow[1].register(caller, address)).rejects.toThrow('--allow-endpoint');
  const registry = open({ allowSecrets });
  await expect(registry.register(caller, server.url)).rejects.toThrow('unauthenticated');
  expect(JSON.stringify(await registry.register(caller, address))).not.toContain('sesame');
  for (const replica of narrow)
    expect((await (await resolve(replica)).execute(callOf(0))).failure.code).toBe('endpoint-not-allowed');
  expect(execute).not.toHaveBeenCalled();
  expect(await (await resolve(registry)).execute(callOf(0))).toMatchObject({ output: 1 });
});
