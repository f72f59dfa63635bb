import { rmSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onExit } from 'signal-exit';
import { EvalmeshError } from '../../schemas/errors.js';

const MAX_WORKSPACE_BYTES = 1024 ** 3;

export interface PrivateDirectory {
  path: string;
  remove(): Promise<void>;
}

/** An empty directory that only this user can enter. It is also removed when the process exits. */
export async function createPrivateDirectory(): Promise<PrivateDirectory> {
  const path = await mkdtemp(join(tmpdir(), 'evalmesh-trial-'));
  const everything = { recursive: true, force: true, maxRetries: 2 };
  const forgetAtExit = onExit(() => rmSync(path, everything), { alwaysLast: true });
  return {
    path,
    remove() {
      forgetAtExit();
      return rm(path, everything);
    },
  };
}

/**
 * Unpacks a tar archive into a directory, which it creates. Links, devices and paths that lead out of
 * the directory are refused with the code `workspace-invalid`, and never skipped.
 */
export async function unpackWorkspace(archive: Uint8Array, directory: string): Promise<void> {
  const { UnpackSync, ReadEntry } = await import('tar');
  await mkdir(directory, { recursive: true });
  let fault: string | undefined;
  let size = 0;
  // The synchronous form has stopped writing by the time that it fails.
  const unpack = new UnpackSync({
    cwd: directory,
    strict: true,
    preserveOwner: false,
    filter(path, entry) {
      size += entry.size;
      if (size > MAX_WORKSPACE_BYTES) fault ??= 'it unpacks to more than 1 GiB';
      if (!(entry instanceof ReadEntry && ['File', 'OldFile', 'Directory'].includes(entry.type)))
        fault ??= `${path} is not a regular file or directory`;
      return !fault;
    },
  });
  unpack.on('error', (error: Error & { tarCode?: string }) => {
    // An archive of an empty directory is nothing but padding, which the library does not recognise.
    if (error.tarCode !== 'TAR_BAD_ARCHIVE' || archive.some(Boolean)) fault ??= error.message;
  });
  unpack.end(Buffer.from(archive.buffer, archive.byteOffset, archive.byteLength));
  if (fault) throw new EvalmeshError('workspace-invalid', `The workspace cannot be unpacked: ${fault}`);
}
