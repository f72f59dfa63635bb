import { randomBytes } from 'node:crypto';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { Kvm } from '@nats-io/kv';
import { Objm } from '@nats-io/obj';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { digestBytes } from '../../schemas/json.js';
import { fileStore, testNats } from '../../test/support/broker.js';
import {
  collect,
  replaceText,
  rewriteStream,
  startRun,
  writeAnswers,
  writeRun,
} from '../../test/support/journal.js';
import { IntegrityError } from './errors.js';
import { Keyring } from './keyring.js';
import { openStore } from './store.js';
import { AUDIT_STREAM, BLOB_STREAM, decodeToken, encodeToken } from './subjects.js';
import { AuditTail } from './tail.js';

const { nats, store } = await fileStore();

it('encodes any text as one token, and back', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ unit: fc.constantFrom(...'=.*> 3D\ufeff') }),
  );
  fc.assert(
    fc.property(text, (id) => /^[\w=-]+$/.test(encodeToken(id)) && decodeToken(encodeToken(id)) === id),
    { seed: 1 },
  );
});

describe('blobs', () => {
  const chunkSubjects = () => store.broker.subjects({ stream: BLOB_STREAM, subject: '$O.evalmesh.C.*' });

  it.each([0, 1, 512 * 1024, 1_300_000])(
    'keep %i bytes, as an object that any client can read',
    async (size) => {
      const bytes = randomBytes(size);
      const digest = await store.blobs('t').put(Readable.from([bytes.subarray(0, 7), bytes.subarray(7)]));
      expect(digest).toBe(digestBytes(bytes));
      expect((await store.blobs('t').get(digest)).equals(bytes)).toBe(true);
      const objects = await new Objm(store.broker.client).open('evalmesh');
      expect(bytes.equals(await objects.getBlob(`t/${digest}`))).toBe(true);
    },
  );

  it('give one part again, if it is still the same', async () => {
    const blobs = store.blobs('t');
    const digest = await blobs.put(randomBytes(1_100_000));
    const [first, { sequence, bytes }] = await collect(blobs.parts(digest));
    const part = { sequence, digest: digestBytes(bytes) };
    expect((await blobs.part(digest, part)).equals(bytes)).toBe(true);
    await expect(blobs.part(digest, { ...part, sequence: first.sequence })).rejects.toBeInstanceOf(
      IntegrityError,
    );
  });

  it('belong to one tenant', async () => {
    const digest = await store.blobs('t').put('ours');
    expect(await store.blobs('u').has(digest)).toBe(false);
    await expect(store.blobs('u').get(digest)).rejects.toMatchObject({ code: 'BLOB_NOT_FOUND' });
    await store.blobs('u').delete(digest);
    expect(await store.blobs('t').has(digest)).toBe(true);
  });

  it('leave no chunks behind after a race, a failed upload or a deletion', async () => {
    const before = await chunkSubjects();
    const bytes = randomBytes(600_000);
    const [digest] = await Promise.all([1, 2, 3].map(() => store.blobs('t').put(bytes)));
    expect((await store.blobs('t').get(digest)).equals(bytes)).toBe(true);
    async function* broken() {
      yield bytes;
      throw new Error('cut');
    }
    await expect(store.blobs('t').put(broken())).rejects.toThrow('cut');
    await store.blobs('t').delete(digest);
    expect((await chunkSubjects()).sort()).toEqual(before.sort());
  });

  it('fail, and do not hang, when a chunk is gone', async () => {
    const digest = await store.blobs('t').put(randomBytes(600_000));
    const { sequence } = await store.broker.last({ stream: BLOB_STREAM, subject: '$O.evalmesh.C.*' });
    await store.broker.manager.streams.deleteMessage(BLOB_STREAM, sequence);
    await expect(store.blobs('t').get(digest)).rejects.toBeInstanceOf(IntegrityError);
  });
});

describe('buckets', () => {
  const valuesOf = (entries) => entries.map(({ value }) => value);

  it('keep any key apart from every other, within a tenant', async () => {
    const bucket = store.bucket('things', 't');
    const keys = [
      'a.b',
      ['a', 'b'],
      ['a', '>'],
      '*',
      '',
      'executor:x@1',
      ['评'.repeat(256), '评'.repeat(256)],
    ];
    for (const [at, key] of keys.entries()) await bucket.put(key, at);
    for (const [at, key] of keys.entries()) expect((await bucket.get(key)).value).toBe(at);
    expect(valuesOf(await bucket.list(['a']))).toEqual([1, 2]);
    expect(valuesOf(await bucket.list([], (await bucket.get('')).revision))).toEqual([5, 6]);
    expect(await store.bucket('things', '*').list()).toEqual([]);
    expect((await (await new Kvm(store.broker.client).open('evalmesh_things')).get('t.a.b')).json()).toBe(1);
    await bucket.delete('*');
    expect(await bucket.list()).toHaveLength(6);
    await store.clearBucket('things');
    expect(await bucket.list()).toEqual([]);
  });

  it('let one of several updates of a revision win', async () => {
    const bucket = store.bucket('things', 't');
    const created = await Promise.all([1, 2, 3].map((value) => bucket.update('raced', value, 0)));
    const [revision, ...others] = created.filter(Boolean);
    expect(others).toEqual([]);
    expect(await bucket.update('raced', 4, revision)).toBeGreaterThan(revision);
    expect(await bucket.update('raced', 5, revision)).toBeUndefined();
    expect((await bucket.get('raced')).value).toBe(4);
  });

  it('list what a map would hold after any puts and deletions', async () => {
    const steps = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.option(fc.nat(), { freq: 3 })), {
      minLength: 4,
    });
    let round = 0;
    const property = fc.asyncProperty(steps, async (changes) => {
      const bucket = store.bucket('modelled', `tenant ${round++}`);
      const model = new Map();
      for (const [key, value] of changes) {
        model.delete(key);
        if (value !== null) model.set(key, value);
        await (value === null ? bucket.delete(key) : bucket.put(key, value));
        expect(valuesOf(await bucket.list())).toEqual([...model.values()]);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  it('tell a watcher what is there and what comes', async () => {
    const bucket = store.bucket('watched', 't');
    await bucket.put('a', 1);
    const entries = bucket.watch([], new AbortController().signal);
    expect((await entries.next()).value.value).toBe(1);
    await bucket.put('b', 2);
    expect((await entries.next()).value.value).toBe(2);
    await entries.return();
  });
});

it('chains what several replicas append to an access journal at once', async () => {
  const replicas = [store, await nats.openStore(), await nats.openStore()];
  const keyIds = Array.from({ length: 330 }, (_, at) => `key ${at}`);
  await Promise.all(
    keyIds.map((keyId, at) => replicas[at % 3].access('busy').append('admin', 'key.revoked', { keyId })),
  );
  const events = await collect(store.access('busy').events());
  expect(events.map(({ sequence }) => sequence)).toEqual([...keyIds.keys()]);
  expect(events.map(({ data }) => data.keyId).sort()).toEqual(keyIds.toSorted());
});

describe('a tail', () => {
  const kindsOf = (batches) =>
    batches.flatMap(({ entries }) => entries.map((entry) => entry.eventKind ?? entry.reason));

  it("resumes after what it acknowledged, and sees only its tenant's journals", async () => {
    const writer = await startRun(store, 'tailed', 'r');
    await writeRun(store, 'tailed.run', 'r');
    const tail = new AuditTail(store, 'tailed', 'siem');
    const batches = await collect(tail.read());
    expect(kindsOf(batches)).toEqual(['run.submitted', 'run.claimed']);
    await tail.acknowledge(batches[0].position);
    await store.access('tailed').append('admin', 'key.revoked', { keyId: 'k' });
    await writeAnswers(writer, 'r', ['a']);
    const resumed = await collect(new AuditTail(await nats.openStore(), 'tailed', 'siem').read());
    expect(kindsOf(resumed)).toEqual(['run.claimed', 'key.revoked', 'evaluation.record.completed']);
    expect(await collect(new AuditTail(store, 'tailed', 'other').read())).toHaveLength(4);
  });

  it('reports a forged frame in place of its events, and carries on', async () => {
    const own = await testNats();
    const tampered = await own.openStore();
    await writeRun(tampered, 't', 'r');
    await rewriteStream(tampered, AUDIT_STREAM, (all) =>
      all.with(1, replaceText(all[1], ':"owner"', ':"other"')),
    );
    const kinds = kindsOf(await collect(new AuditTail(tampered, 't', 'siem').read()));
    expect(kinds.slice(0, 3)).toEqual([
      'run.submitted',
      expect.stringContaining('MAC'),
      expect.stringContaining('missing'),
    ]);
    expect(kinds).toHaveLength(10);
  });
});

describe('keys', () => {
  it('are private, and the same for all who share the directory', () => {
    const directory = join(nats.keysDir, 'shared');
    const [one, two] = [new Keyring(directory), new Keyring(directory)];
    expect(one.signingKey().keyId).toBe(two.signingKey().keyId);
    expect(two.find(one.rotate().keyId).frameSecret).toEqual(one.signingKey().frameSecret);
    expect(readdirSync(directory)).toEqual(['key-1.json', 'key-2.json']);
    expect([directory, join(directory, 'key-2.json')].map((path) => statSync(path).mode & 0o777)).toEqual([
      0o700, 0o600,
    ]);

    writeFileSync(join(directory, 'key-3.json'), '{"frameSecret": hush');
    expect(() => one.signingKey()).toThrow(/key-3.json does not hold an Ed25519 key(?!.*hush)/);
  });
});

describe('connecting', () => {
  const open = (server) => openStore({ nats: { servers: [server] }, keysDir: nats.keysDir });

  it('takes credentials from the URL, and keeps them out of errors', async () => {
    const guarded = await testNats({ config: 'authorization { user: "ops", password: "p@ss" }' });
    const { host } = new URL(guarded.url);
    await (await open(`nats://ops:p%40ss@${host}`)).close();
    await expect(open(`nats://ops:hush@${host}`)).rejects.toThrow(
      `cannot connect to NATS at ${host}: Authorization Violation`,
    );
    await expect(open(`tls://ops:p%40ss@${host}`)).rejects.toThrow(/tls/);
  });

  it('refuses a server whose messages are too small', async () => {
    const cramped = await testNats({ config: 'max_payload: 65536' });
    await expect(open(cramped.url)).rejects.toThrow('raise it to 1 MiB');
  });
});
