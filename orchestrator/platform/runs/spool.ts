// Private copies of blobs. Their files have no name, so not even a crash leaves gold behind.
import { createHash, randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EvalmeshError } from '../../../schemas/errors.js';
import type { Blobs } from '../../store/blobs.js';
import { MESSAGE_BYTES } from '../../store/subjects.js';

const KEEP_MS = 5000;

/** The latest upload, kept for the submission that usually follows at once. */
let latest: { digest: string; descriptor: number; timer: NodeJS.Timeout } | undefined;

/** Returns the digest. Content that is stored already is not stored again. */
export async function storeUpload(blobs: Blobs, content: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  const descriptor = await spool(content, (chunk) => hash.update(chunk));
  const digest = `sha256:${hash.digest('hex')}`;
  try {
    if (!(await blobs.has(digest))) await blobs.put(chunksOf(descriptor));
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
  dropLatest();
  latest = { digest, descriptor, timer: setTimeout(dropLatest, KEEP_MS).unref() };
  return digest;
}

/** The descriptor of a file for the caller to close. Check first that the tenant has the blob. */
export async function copyOfBlob(blobs: Blobs, digest: string): Promise<number> {
  return (latest?.digest === digest ? takeLatest() : undefined) ?? spool(blobs.stream(digest));
}

function takeLatest(): number | undefined {
  const taken = latest;
  latest = undefined;
  clearTimeout(taken?.timer);
  return taken?.descriptor;
}

function dropLatest(): void {
  const descriptor = takeLatest();
  if (descriptor !== undefined) closeSync(descriptor);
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
