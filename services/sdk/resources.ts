// Workspace archives by digest, in a directory that only this process's user can read.

import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Code, ConnectError } from '@connectrpc/connect';
import { LRUCache } from 'lru-cache';
import { RESOURCE_MISSING } from '../../proto/wire/fields.js';
import { MAX_RESOURCE_BYTES } from '../../proto/wire/limits.js';
import { EvalmeshError } from '../../schemas/errors.js';
import { digestBytes } from '../../schemas/json.js';

const MAX_CACHE_BYTES = 16 * MAX_RESOURCE_BYTES;

const cached = new LRUCache<string, string>({
  maxSize: MAX_CACHE_BYTES,
  dispose: (path) => rmSync(path, { force: true }),
});
let directory: string | undefined;

/** Asking counts as a use, which keeps the archive longer. */
export function hasResource(digest: string): boolean {
  return cached.get(digest) !== undefined;
}

/** The tar archive that `controls.workspace.digest` names. It is there before the handler is called. */
export function resourcePath(digest: string): string {
  const path = cached.get(digest);
  if (!path) throw new EvalmeshError(RESOURCE_MISSING, `the service has not been sent ${digest}`);
  return path;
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
  cached.set(digest, path, { size: content.length || 1 });
}

function createDirectory(): string {
  const path = mkdtempSync(join(tmpdir(), 'evalmesh-resources-'));
  process.once('exit', () => rmSync(path, { recursive: true, force: true }));
  return path;
}
