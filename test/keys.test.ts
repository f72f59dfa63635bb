import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { execaNode } from 'execa';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createClient } from '../orchestrator/apps/client/client.entry.js';
import { createFirstKey, createKey, operatorOf } from '../orchestrator/platform/access/keys.js';
import { AUDIT_STREAM, accessSubject } from '../orchestrator/store/subjects.js';
import { testNats } from './support/broker.js';
import { CLI, evalmesh } from './support/cli.js';
import { writeFiles } from './support/files.js';
import { collect } from './support/journal.js';
import { testReplica } from './support/replica.js';
import { contractOf, served, solver } from './support/runs.js';
import { certificateFiles } from './support/tls.js';

it('makes and revokes a key on every replica at once, and ends its open streams', async () => {
  const nats = await testNats();
  const [first, second] = [await testReplica({ nats }), await testReplica({ nats })];
  const { admin, audit } = createClient(first);
  const { key, apiKey } = await admin.createKey({ name: 'siem', roles: ['auditor'] });
  const holder = createClient({ url: second.url, apiKey });
  const actor = `siem/${key.keyId}`;
  expect(await holder.admin.whoAmI({})).toMatchObject({ tenant: 'default', actor, roles: ['auditor'] });
  const tail = holder.audit.tailEvents({ consumer: 'c', follow: true })[Symbol.asyncIterator]();
  await tail.next();

  await admin.revokeKey(key);
  await expect(holder.admin.whoAmI({})).rejects.toThrow(/UNAUTHENTICATED: the API key was revoked at 2/);
  await expect(collect({ [Symbol.asyncIterator]: () => tail })).rejects.toThrow('UNAUTHENTICATED');
  const events = (await audit.listEvents({})).eventsJson.map((text) => JSON.parse(text));
  expect(events.filter(({ data }) => data.keyId === key.keyId)).toMatchObject([
    { eventKind: 'key.created', data: { roles: ['auditor'] } },
    { eventKind: 'key.revoked', actor: expect.stringMatching(/^test\//) },
  ]);
  const page = await admin.listKeys({ pageSize: 2 });
  const rest = await admin.listKeys({ pageToken: page.nextPageToken });
  expect(rest).toMatchObject({ keys: [{ name: 'siem', revokeTime: expect.any(String) }], nextPageToken: '' });
});

it('refuses a key from its expiry on, and tells only its holder why', async () => {
  const server = await testReplica();
  const create = (expireTime) =>
    createClient(server).admin.createKey({ name: 'temp', roles: ['auditor'], expireTime });
  for (const bad of ['tomorrow', '2099-02-30T00:00:00Z', '2099-01-01T00:00:00', ''])
    await expect(create(bad)).rejects.toThrow('expireTime: must be a time');
  await expect(create('2001-01-01T00:00:00Z')).rejects.toThrow('has passed');
  const { key, apiKey } = await create('2099-01-01T02:00:00+02:00');
  const holder = createClient({ url: server.url, apiKey });
  const expireTime = '2099-01-01T00:00:00.000Z';
  expect([key, await holder.admin.whoAmI({})]).toMatchObject([{ expireTime }, { expireTime }]);

  vi.setSystemTime(expireTime);
  onTestFinished(() => void vi.useRealTimers());
  await expect(holder.admin.whoAmI({})).rejects.toThrow(`the API key expired at ${expireTime}`);
  const guess = apiKey.replace(/.$/, (last) => (last === '0' ? '1' : '0'));
  await expect(createClient({ url: server.url, apiKey: guess }).admin.whoAmI({})).rejects.toThrow('is wrong');
});

it('admits no key that is altered, written without the signing keys, or brought back by an old frame', async () => {
  const nats = await testNats();
  const { url, apiKey, keyFor, orchestrator } = await testReplica({ nats });
  const whoAmI = (key) => createClient({ url, apiKey: key }).admin.whoAmI({});
  await keyFor(['viewer'], 'other');
  for (const altered of [
    apiKey.replace('default', 'other'),
    apiKey.replace(/.$/, (last) => (last === '0' ? '1' : '0')),
  ])
    await expect(whoAmI(altered)).rejects.toThrow('UNAUTHENTICATED');

  const outsider = await nats.openStore({ keysDir: writeFiles() });
  const minted = await createKey(outsider, operatorOf('third'), { name: 'x', roles: ['gold'] });
  await expect(whoAmI(minted.apiKey)).rejects.toThrow('STORE_CORRUPT');

  const { broker } = orchestrator.store;
  const subject = accessSubject('default');
  const { bytes } = await broker.last({ stream: AUDIT_STREAM, subject });
  await createClient({ url, apiKey }).admin.revokeKey({ keyId: apiKey.split('_')[2] });
  await broker.append(subject, bytes);
  await expect(whoAmI(apiKey)).rejects.toThrow('STORE_CORRUPT');
  await expect(createFirstKey(await nats.openStore())).rejects.toThrow('access journal');
});

it('refuses on the headers alone, and past the limits of size, nesting and rate', async () => {
  const { url, apiKey, runs, keyFor } = await testReplica({
    requestsPerSecond: 1,
    services: [(await served(solver().executor)).url],
  });
  async function statusOfHeaders(headers) {
    const unsent = request(`${url}/evalmesh.v1.RunService/SubmitRun`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
    });
    onTestFinished(() => void unsent.destroy());
    // To save the connection, the server discards up to 256 KiB before it answers.
    unsent.on('error', () => {}).write(' '.repeat(300_000));
    return (await once(unsent, 'response'))[0].statusCode;
  }
  expect(await statusOfHeaders({ 'content-length': 1e6 })).toBe(401);
  expect(await statusOfHeaders({ host: 'not a host' })).toBe(400);
  expect(await statusOfHeaders({ authorization: `Bearer ${apiKey}`, 'content-length': 33 * 2 ** 20 })).toBe(
    429,
  );
  const deep = JSON.stringify({ ...contractOf(1), annotations: 0 }).replace(
    /0}$/,
    `${'['.repeat(1e5)}${']'.repeat(1e5)}}`,
  );
  await expect(runs.planRun({ contractJson: deep })).rejects.toThrow('128 levels');

  await expect(Promise.all(Array.from({ length: 60 }, () => runs.listRuns({})))).rejects.toThrow(
    'RATE_LIMITED',
  );
  await createClient({ url, apiKey: await keyFor(['viewer']) }).runs.listRuns({});
});

it('speaks TLS to its clients and to NATS', async () => {
  const { certFile, keyFile } = certificateFiles();
  const nats = await testNats({ config: `tls { cert_file: "${certFile}", key_file: "${keyFile}" }` });
  const storeWith = (tls) => ({
    nats: { servers: [nats.url.replace('nats:', 'tls:')], tls },
    keysDir: nats.keysDir,
  });
  await expect(testReplica({ store: storeWith(undefined) })).rejects.toThrow('self-signed');
  const ca = readFileSync(certFile);
  const tls = { cert: ca, key: readFileSync(keyFile) };
  const { url, apiKey } = await testReplica({ store: storeWith({ caFile: certFile }), tls });
  expect(url).toMatch(/^https:/);
  expect(await createClient({ url, apiKey, ca }).admin.whoAmI({})).toMatchObject({ tenant: 'default' });
  await expect(createClient({ url, apiKey }).admin.whoAmI({})).rejects.toThrow('self-signed');
});

it("prints a first key once and outside the log, and lets only an operator make another tenant's", async () => {
  const directory = writeFiles();
  const server = evalmesh(directory, 'serve', '--port', '0');
  let output = '';
  server.stdout.on('data', (text) => (output += text));
  await expect.poll(() => output, { timeout: 30_000 }).toContain('serving at');
  const [url, apiKey] = [output.match(/http\S+/)[0], output.match(/API key: (\S+)/)[1]];
  const remote = (...words) =>
    execaNode(CLI, ['keys', ...words], {
      env: { EVALMESH_SERVER: url, EVALMESH_API_KEY: apiKey },
      reject: false,
    });

  const [made, refused, listed] = await Promise.all([
    evalmesh(directory, 'keys', 'create', 'boss', '--roles', 'admin', '--tenant', 'search'),
    remote('create', 'boss', '--roles', 'admin', '--tenant', 'search'),
    remote('list', '--json'),
  ]);
  expect(await createClient({ url, apiKey: made.stdout }).admin.whoAmI({})).toMatchObject({
    tenant: 'search',
  });
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("the key's own") });
  expect(JSON.parse(listed.stdout).keys).toMatchObject([{ name: 'first' }]);

  const again = await testReplica({ store: { dataDir: join(directory, '.evalmesh') } });
  expect(await createFirstKey(again.orchestrator.store)).toBeUndefined();
  server.kill();
  const { stderr } = await server;
  expect(stderr).not.toContain(apiKey);
  expect(stderr.split('\n').map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ level: 'info', rpc: 'ListKeys', code: 'OK', tenant: 'default' }),
  );
});
