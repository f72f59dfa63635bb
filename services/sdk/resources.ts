// Workspace archives by digest, in a directory that only this process's user can read.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Code, ConnectError } from '@connectrpc/connect';
import { EvalmeshError } from '../../schemas/errors.js';
import { digestBytes } from '../../schemas/json.js';
import { MAX_RESOURCE_BYTES } from './limits.js';

export const RESOURCE_MISSING = 'resource-missing';
const MAX_CACHE_BYTES = 16 * MAX_RESOURCE_BYTES;

/** Least recently used first. */
const cached = new Map<string, { path: string; size: number }>();
let directory: string | undefined;

export function hasResource(digest: string): boolean {
  const entry = cached.get(digest);
  if (!entry) return false;
  cached.delete(digest);
  cached.set(digest, entry);
  return true;
}

/** The tar archive that `controls.workspace.digest` names. It is there before the handler is called. */
export function resourcePath(digest: string): string {
  const entry = cached.get(digest);
  if (!entry) throw new EvalmeshError(RESOURCE_MISSING, `the service has not been sent ${digest}`);
  return entry.path;
}

export async function putResource(digest: string, content: Uint8Array): Promise<void> {
  if (digestBytes(content) !== digest)
    throw new ConnectError('the content does not have that digest', Code.InvalidArgument);
  if (hasResource(digest)) return;
  directory ??= createDirectory();
  const partial = join(directory, randomUUID());
  const path = join(directory, `${digest.replace(':', '-')}.tar`);
  await writeFile(partial, content, { mode: 0o400 });
  await rename(partial, path);
  cached.set(digest, { path, size: content.length });
  evict();
}

function evict(): void {
  let total = [...cached.values()].reduce((bytes, { size }) => bytes + size, 0);
  for (const [digest, { path, size }] of cached) {
    if (total <= MAX_CACHE_BYTES) return;
    cached.delete(digest);
    rmSync(path, { force: true });
    total -= size;
  }
}

function createDirectory(): string {
  const path = mkdtempSync(join(tmpdir(), 'evalmesh-resources-'));
  process.once('exit', () => rmSync(path, { recursive: true, force: true }));
  return path;
}
