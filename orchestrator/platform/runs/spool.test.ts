import { randomBytes } from 'node:crypto';
import { fstatSync, readSync } from 'node:fs';
import { Readable } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { digestBytes } from '../../../schemas/json.js';
import { fileStore } from '../../../test/support/broker.js';
import { openSamples, storeSamples } from './dataset.js';
import { copyOfBlob, deleteBlob, storeUpload } from './spool.js';

const { store } = await fileStore();
const blobs = store.blobs('acme');
const upload = (content) => storeUpload(blobs, Readable.from([content]));

async function digestOfCopy(digest) {
  const [{ descriptor, close }, buffer] = [await copyOfBlob(blobs, digest), Buffer.alloc(2 ** 23)];
  const size = readSync(descriptor, buffer, 0, buffer.length, 0);
  close();
  return digestBytes(buffer.subarray(0, size));
}

it('gives each reader the content of uploads that overlap', async () => {
  const contents = [0, 10, 2 ** 19, 5_000_000].map((size) => randomBytes(size));
  const digests = await Promise.all([...contents, ...contents].map(upload));
  expect(digests).toEqual([...contents, ...contents].map(digestBytes));
  expect(await Promise.all(digests.map(digestOfCopy))).toEqual(digests);
});

it('gives a kept upload to no other tenant, and to nobody once it is deleted', async () => {
  const digest = await upload(Buffer.from('{}\n'));
  await expect(openSamples(store.blobs('other'), { digest })).rejects.toThrow('nothing that is stored');
  await blobs.delete(digest);
  await expect(openSamples(blobs, { digest })).rejects.toThrow('nothing that is stored');
});

it('downloads no recent upload, whatever came after it and however often it is opened', async () => {
  const download = vi.spyOn(blobs, 'stream');
  onTestFinished(() => download.mockRestore());
  const samples = [{ sampleId: 'a', input: 1 }];
  const { digest } = await storeSamples(blobs, samples);
  await upload(Buffer.from('a workspace'));
  for (const _use of ['plan', 'submit', 'run']) {
    const opened = await openSamples(blobs, { digest });
    expect(opened.at(0)).toEqual(samples[0]);
    opened.close();
  }
  expect(download).not.toHaveBeenCalled();
});

it("closes a deleted blob's copy when its last reader has finished", async () => {
  const digest = await upload(Buffer.from('gold'));
  const { descriptor, close } = await copyOfBlob(blobs, digest);
  await deleteBlob(blobs, digest);
  expect(fstatSync(descriptor).size).toBe(4);
  close();
  expect(() => fstatSync(descriptor)).toThrow('EBADF');
});

it('names a temporary directory that cannot be written', async () => {
  vi.stubEnv('TMPDIR', `${import.meta.dirname}/absent`);
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(upload(Buffer.from('{}\n'))).rejects.toMatchObject({
    code: 'TMPDIR_UNUSABLE',
    message: expect.stringContaining('ENOENT'),
  });
});
