import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execaNode } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { addAuditConsumers } from '../orchestrator/apps/server/join.js';
import { formatPublicKey } from '../orchestrator/store/keyring.js';
import { AUDIT_STREAM } from '../orchestrator/store/subjects.js';
import { startCluster } from './support/cluster.js';
import { replaceText, rewriteStream, writeRun } from './support/journal.js';
import { startNats } from './support/nats.js';

it('the example consumer checks each finished run once, with only a NATS client', async () => {
  const nats = await startNats();
  onTestFinished(() => nats.stop());
  const store = await nats.openStore();
  const keyFile = join(nats.keysDir, 'public.pem');
  const consume = async () => {
    const { stdout } = await execaNode('examples/audit-consumer/consumer.js', [nats.url, keyFile], {
      lines: true,
    });
    return stdout.map((line) => JSON.parse(line)).map(({ runId, verified }) => [runId, verified]);
  };

  await expect(execaNode('examples/audit-consumer/consumer.js')).rejects.toThrow('usage:');
  await writeRun(store, 't', 'first');
  writeFileSync(keyFile, formatPublicKey(store.keys.signingKey()));
  expect(await consume()).toEqual([['first', true]]);
  await writeRun(store, 't', 'second é');
  expect(await consume()).toEqual([['second é', true]]);

  store.keys.rotate();
  await writeRun(store, 't', 'untrusted');
  await rewriteStream(store, AUDIT_STREAM, (all) => all.with(1, replaceText(all[1], ':"owner"', ':"other"')));
  expect(await consume()).toEqual([
    ['first', false],
    ['second é', true],
    ['untrusted', false],
  ]);
});

it("the example consumer runs with the credentials of deploy/nats.conf's auditor", async () => {
  const cluster = await startCluster();
  const store = await cluster.openStore('orchestrator');
  await addAuditConsumers(store, ['audit']);
  await writeRun(store, 't', 'first');
  const keyFile = join(cluster.keysDir, 'public.pem');
  writeFileSync(keyFile, formatPublicKey(store.keys.signingKey()));
  const { servers, password } = cluster.login('auditor');
  const { stdout } = await execaNode('examples/audit-consumer/consumer.js', [servers[0], keyFile], {
    env: { NATS_USER: 'auditor', NATS_PASSWORD: password, NATS_API_PREFIX: 'journal' },
  });
  expect(JSON.parse(stdout)).toMatchObject({ runId: 'first', verified: true });
});
