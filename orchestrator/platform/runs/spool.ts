// Private copies of blobs. Their files have no name, so not even a crash leaves gold behind.

import { createHash, randomUUID } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { EvalmeshError } from '../../../schemas/errors.js';
import type { Blobs } from '../../store/blobs.js';
import type { OpenFile } from '../../store/sample-file.js';
import { MESSAGE_BYTES } from '../../store/subjects.js';

/** A file that is closed once each of its holders has closed it. */
class SharedFile implements OpenFile {
  #holders = 1;

  constructor(readonly descriptor: number) {}

  share(): this {
    this.#holders++;
    return this;
  }

  readonly close = (): void => {
    if (--this.#holders === 0) closeSync(this.descriptor);
  };
}

const MAX_KEPT_BYTES = 4 * 2 ** 30;

/** Recent uploads by digest, kept for the plan, the submission and the run that follow. */
const kept = new LRUCache<string, SharedFile>({
  max: 256,
  maxSize: MAX_KEPT_BYTES,
  sizeCalculation: ({ descriptor }) => Math.min(fstatSync(descriptor).size || 1, MAX_KEPT_BYTES),
  ttl: 5 * 60_000,
  ttlAutopurge: true,
  dispose: (file) => file.close(),
});

/** Returns the digest. Content that is stored already is not stored again. */
export async function storeUpload(
  blobs: Blobs,
  content: AsyncIterable<Uint8Array>,
  put: (chunks: Iterable<Uint8Array>, size: number) => Promise<unknown> = (chunks) => blobs.put(chunks),
): Promise<string> {
  const hash = createHash('sha256');
  const descriptor = await spool(content, (chunk) => hash.update(chunk));
  const digest = `sha256:${hash.digest('hex')}`;
  try {
    if (!(await blobs.has(digest))) await put(chunksOf(descriptor), fstatSync(descriptor).size);
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
  kept.set(digest, new SharedFile(descriptor));
  return digest;
}

/** A file for the caller to close, once. Check first that the tenant has the blob. */
export async function copyOfBlob(blobs: Blobs, digest: string): Promise<OpenFile> {
  return kept.get(digest)?.share() ?? new SharedFile(await spool(blobs.stream(digest)));
}

/** Deletes a blob, and this process's copy of it. */
export async function deleteBlob(blobs: Blobs, digest: string): Promise<void> {
  await blobs.delete(digest);
  kept.delete(digest);
}

async function spool(content: AsyncIterable<Uint8Array>, see?: (chunk: Uint8Array) => void): Promise<number> {
  const descriptor = openNamelessFile();
  try {
    for await (const chunk of content) {
      see?.(chunk);
      onDisk(() => writeFileSync(descriptor, chunk));
    }
    return descriptor;
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
}

export function openNamelessFile(): number {
  const path = join(tmpdir(), `evalmesh-${randomUUID()}`);
  const descriptor = onDisk(() => openSync(path, 'wx+', 0o600));
  rmSync(path);
  return descriptor;
}

export function onDisk<T>(write: () => T): T {
  try {
    return write();
  } catch (cause) {
    // The kept uploads may be what fills the disk.
    kept.clear();
    const message = `the orchestrator cannot write to its temporary directory (${(cause as NodeJS.ErrnoException).code}); free some room there, or set its TMPDIR`;
    throw new EvalmeshError('TMPDIR_UNUSABLE', message, { cause });
  }
}

function* chunksOf(descriptor: number): Generator<Uint8Array> {
  const buffer = Buffer.allocUnsafe(MESSAGE_BYTES);
  for (let position = 0, size = 1; size > 0; position += size) {
    size = readSync(descriptor, buffer, 0, buffer.length, position);
    yield buffer.subarray(0, size);
  }
}
