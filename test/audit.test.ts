import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createClient } from '@connectrpc/connect';
import { execaNode } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createTransport } from '../orchestrator/apps/client/transport.js';
import { serveSite } from '../orchestrator/apps/server/site.js';
import { createKey, operatorOf } from '../orchestrator/platform/access/keys.js';
import { openStore } from '../orchestrator/store/store.js';
import { AUDIT_STREAM, EVIDENCE_STREAM } from '../orchestrator/store/subjects.js';
import { AuditService } from '../proto/gen/evalmesh/v1/audit_service_pb.js';
import { writeFiles } from './support/files.js';
import { collect, replaceText, rewriteStream } from './support/journal.js';
import { contractOf, localApi, served, solver } from './support/runs.js';

const entry = createRequire(import.meta.url).resolve('#entry/evalmesh');
const parseLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** A working directory with one finished run, `first`. */
async function project() {
  const cwd = writeFiles();
  const store = await openStore({ dataDir: join(cwd, '.evalmesh') });
  const api = await localApi([(await served(solver().executor)).url], store);
  await api.run(contractOf(10), { runId: 'first' });
  const audit = (...args) => execaNode(entry, ['audit', ...args], { cwd, reject: false });
  return { cwd, store, api, audit, client: api.client(AuditService) };
}

test('verify passes a run, and names the place once a frame is altered', async () => {
  const { store, audit } = await project();
  expect(await audit('verify', 'first')).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/^VERIFIED run first.*40 records/s),
  });
  await rewriteStream(store, AUDIT_STREAM, (all) => all.with(1, replaceText(all[1], 'replica', 'someone')));
  const { exitCode, stdout } = await audit('verify', 'first', '--json');
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({
    verified: false,
    fault: { place: 'frame 1 (stream sequence 2)' },
  });
});

test('an archive verifies offline with the public keys, across a rotation', async () => {
  const { cwd, api, audit } = await project();
  const keyId = (await audit('rotate-key')).stdout;
  await api.run(contractOf(10), { runId: 'second' });
  const [keys, plain] = await Promise.all([
    audit('public-keys'),
    audit('export', 'first'),
    audit('export', 'second', '--gold', '-o', 'gold.jsonl'),
  ]);
  await api.close();
  writeFileSync(join(cwd, 'keys.pem'), keys.stdout);
  writeFileSync(join(cwd, 'plain.jsonl'), `${plain.stdout}\n`);
  const gold = readFileSync(join(cwd, 'gold.jsonl'), 'utf8');
  writeFileSync(join(cwd, 'altered.jsonl'), gold.replace('"output":"no"', '"output":"yes"'));
  expect([plain.stdout, gold].map((text) => text.includes('"yes"'))).toEqual([false, true]);
  expect(statSync(join(cwd, 'gold.jsonl')).mode & 0o777).toBe(0o600);

  const results = await Promise.all(
    ['plain', 'gold', 'altered', 'absent'].map((name) =>
      audit('verify', '--archive', `${name}.jsonl`, '--public-key', 'keys.pem'),
    ),
  );
  expect(results.map(({ exitCode }) => exitCode)).toEqual([0, 0, 1, 2]);
  expect(results.map(({ stdout }) => stdout.includes(keyId))).toEqual([false, true, false, false]);
  expect(results[2].stdout).toMatch(/^NOT VERIFIED run second\n {2}frame \d+, evidence/);
});

test('a failed export leaves the file that was there', async () => {
  const { cwd, store, audit } = await project();
  writeFileSync(join(cwd, 'kept'), 'old');
  await store.run('default', 'first').erase('admin');
  expect((await audit('export', 'first', '--gold', '-o', 'kept')).stderr).toContain('was erased');
  expect([readdirSync(cwd).sort(), readFileSync(join(cwd, 'kept'), 'utf8')]).toEqual([
    ['.evalmesh', 'kept'],
    'old',
  ]);
});

test('tail prints each event once, over a stop and an interrupted follow', async () => {
  const { store, api, audit } = await project();
  const eventsOf = async (runId) => (await collect(store.run('default', runId).events())).flat();
  expect(parseLines((await audit('tail')).stdout)).toEqual(await eventsOf('first'));

  const following = audit('tail', '--follow');
  let text = '';
  following.stdout.on('data', (chunk) => {
    text += chunk;
  });
  await api.run(contractOf(10), { runId: 'second' });
  await vi.waitUntil(() => text.includes('run.finished'), 60_000);
  following.kill('SIGINT');
  expect(parseLines((await following).stdout)).toEqual(await eventsOf('second'));
  expect(await audit('tail')).toMatchObject({ exitCode: 0, stdout: '' });
});

test('events come in pages, with no gap and no repeat', async () => {
  const { store, client } = await project();
  const listed = [];
  let pageToken = '';
  do {
    const page = await client.listEvents({ runId: 'first', pageSize: 7, pageToken });
    listed.push(...page.eventsJson.map((text) => JSON.parse(text)));
    pageToken = page.nextPageToken;
    expect(page.eventsJson.length === 7 || !pageToken).toBe(true);
  } while (pageToken);
  expect(listed).toEqual((await collect(store.run('default', 'first').events())).flat());
  await expect(client.listEvents({ runId: 'none' })).rejects.toThrow('RUN_NOT_FOUND');
  await expect(client.listEvents({ pageToken: '-1' })).rejects.toThrow('pageToken');
  await expect(client.acknowledgeEvents({ consumer: 'c', position: 10n ** 9n })).rejects.toThrow(
    'past the end',
  );
});

test('a run that reuses another verifies only while that one does', async () => {
  const { store, api, client } = await project();
  const evaluators = [
    { evaluatorKind: 'exact-match' },
    { evaluatorKind: 'exact-match', evaluatorId: 'again', metricId: 'again' },
  ];
  await api.run(contractOf(10, { evaluators }), { runId: 'rescored', reuse: { runId: 'first' } });
  const verify = async () => JSON.parse((await client.verifyRun({ runId: 'rescored' })).verificationJson);
  expect(await verify()).toMatchObject({
    verified: true,
    reused: [{ stage: 'execution', runId: 'first', gold: 'checked' }],
  });
  await rewriteStream(store, EVIDENCE_STREAM, (all) => all.with(0, replaceText(all[0], 'salt', 'malt')));
  expect(await verify()).toMatchObject({
    verified: false,
    fault: { place: expect.stringContaining('the reused run first') },
  });
});

test("over a port, gold needs its own role, and another tenant's run does not exist", async () => {
  const { api, client } = await project();
  const keyFor = async (name, tenant, roles) =>
    (await createKey(api.orchestrator.store, operatorOf(tenant), { name, roles })).apiKey;
  const keys = {
    auditor: await keyFor('auditor', 'default', ['auditor']),
    gold: await keyFor('gold', 'default', ['auditor', 'gold']),
    stranger: await keyFor('stranger', 'other', ['auditor', 'gold']),
  };
  const server = await serveSite(api.orchestrator, { port: 0 });
  onTestFinished(() => server.close());
  const as = (name) => createClient(AuditService, createTransport({ url: server.url, apiKey: keys[name] }));
  const exported = (name) => collect(as(name).exportArchive({ runId: 'first', gold: true }));

  await expect(exported('auditor')).rejects.toThrow('PERMISSION_DENIED');
  await expect(exported('stranger')).rejects.toThrow('RUN_NOT_FOUND');
  const tailed = await collect(as('stranger').tailEvents({ consumer: 'c' }));
  expect(tailed.flatMap(({ eventsJson }) => eventsJson)).toEqual([expect.stringContaining('"stranger"')]);
  await exported('gold');
  const { eventsJson } = await client.listEvents({});
  expect(eventsJson.map((text) => JSON.parse(text))).toMatchObject([
    { eventKind: 'key.created' },
    { eventKind: 'key.created' },
    { eventKind: 'gold.read', actor: expect.stringMatching(/^gold\//) },
  ]);
});
