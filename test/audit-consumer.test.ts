import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execaNode } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { formatPublicKey } from '../orchestrator/jetstream/keyring.js';
import { AUDIT_STREAM } from '../orchestrator/jetstream/subjects.js';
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
