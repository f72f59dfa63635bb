import fc from 'fast-check';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { collect, planDigest, startRun, writeRun } from '../../test/support/journal.js';
import { startNats, type TestNats } from '../../test/support/nats.js';
import { exportArchive, verifyArchive } from './archive.js';
import type { TrustedKey } from './keyring.js';
import type { Store } from './store.js';

let nats: TestNats;
let store: Store;
let keys: TrustedKey[];
let archive: Buffer;
const exported = async (runId, gold) =>
  Buffer.concat(await collect(exportArchive(store, { tenant: 't', runId, gold }, 'auditor')));

beforeAll(async () => {
  nats = await startNats();
  store = await nats.openStore();
  await writeRun(store, 't', 'r');
  keys = store.keys.trusted().map(({ keyId, publicKey }) => ({ keyId, publicKey }));
  archive = await exported('r', true);
});
afterAll(() => nats.stop());

it('verifies with a public key alone, however it is cut into chunks', async () => {
  const bytes = [...archive].map((byte) => Uint8Array.of(byte));
  const expected = { verified: true, tenant: 't', runId: 'r', frames: 6, records: 6, gold: 'checked' };
  expect(await verifyArchive(bytes, keys)).toMatchObject(expected);
  expect((await verifyArchive([archive], [])).fault.reason).toContain('not trusted');
});

it('holds gold only when asked, and journals that read alone', async () => {
  const plain = await exported('r', false);
  expect([archive.includes('gold 1a'), plain.includes('gold 1a')]).toEqual([true, false]);
  expect(await verifyArchive([plain], keys)).toMatchObject({
    verified: true,
    records: 0,
    gold: 'not-included',
  });
  expect(await collect(store.access('t').events())).toMatchObject([
    { eventKind: 'gold.read', actor: 'auditor', data: { runId: 'r' } },
  ]);
});

it('takes a failed run without a report, and refuses an unfinished one', async () => {
  const writer = await startRun(store, 't', 'failed');
  await expect(exported('failed', false)).rejects.toMatchObject({ code: 'RUN_UNFINISHED' });
  await writer.finish({ runStatus: 'failed', errorCode: 'CRASHED', planDigest });
  expect(await verifyArchive([await exported('failed', false)], keys)).toMatchObject({
    verified: true,
    runStatus: 'failed',
  });
});

it('fails when any one byte is flipped', async () => {
  const passed = [];
  for (let at = 0; at < archive.length; at++) {
    const flipped = Buffer.from(archive);
    flipped[at] ^= 1 << (at % 8);
    if ((await verifyArchive([flipped], keys)).verified) passed.push(at);
  }
  expect(passed).toEqual([]);
});

it('fails, and never throws, when it is cut, extended or shuffled', async () => {
  const lines = archive.toString().split(/(?<=\n)/);
  const damaged = fc.oneof(
    fc.nat(archive.length - 1).map((length) => archive.subarray(0, length)),
    fc.uint8Array({ minLength: 1 }).map((more) => Buffer.concat([archive, more])),
    fc
      .tuple(fc.nat(lines.length - 1), fc.nat(2), fc.subarray(lines, { maxLength: 2 }))
      .map(([at, dropped, added]) => Buffer.from(lines.toSpliced(at, dropped, ...added).join(''))),
  );
  await fc.assert(
    fc.asyncProperty(
      damaged,
      async (bytes) => (await verifyArchive([bytes], keys)).verified === bytes.equals(archive),
    ),
    { seed: 1, numRuns: 300 },
  );
});
