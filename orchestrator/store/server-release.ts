// Fetches one pinned release of nats-server from its makers, for systems whose own packages do not serve.
import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';

const RELEASES = 'https://github.com/nats-io/nats-server/releases/download';
const TIMEOUT_MS = 300_000;
/** Many times an archive's size. */
const MAX_BYTES = 2 ** 27;

export interface Release {
  version: string;
  /** Of each system's archive, as in the release's SHA256SUMS. */
  checksums: Record<string, string>;
}

/** The Linux builds are static, so they also run on Alpine. */
const PINNED: Release = {
  version: '2.15.1',
  checksums: {
    'darwin-amd64': '3cba5976a4fbd022669d3401cab4147faeb2b4c079712c882edb9ae4e52feb06',
    'darwin-arm64': 'ed0fe39222ec2e317c4d0e1a9cdc16c63ec523d94f9355d24a902a4db2655ffd',
    'linux-amd64': 'bf5edc7b1ce98e885c368cb43a886eb148dc5d0551d99f3cf6141fb5e1954c70',
    'linux-arm64': 'e2fbab4cad7d3c76e3052eb959570393c9d73ba756b70bf8e9eea61e9ae6d49c',
  },
};

/** Where the server can come from. `unpack` puts it into an empty folder, and returns its path. */
export interface Source {
  name: string;
  unpack(folder: string): Promise<string>;
}

/** None for a system that has no pinned archive. */
export function releaseSources(
  env: NodeJS.ProcessEnv,
  { platform, arch }: { platform: string; arch: string } = process,
  { version, checksums } = PINNED,
): Source[] {
  const system = `${platform}-${arch === 'x64' ? 'amd64' : arch}`;
  const checksum = checksums[system];
  if (!checksum) return [];
  const name = `nats-server-v${version}-${system}`;
  const url = `${(env.EVALMESH_NATS_MIRROR || RELEASES).replace(/\/$/, '')}/v${version}/${name}.tar.gz`;
  const unpack = async (cwd: string) => {
    const archive = await download(url);
    if (hash('sha256', archive) !== checksum)
      throw new Error('the download does not have the pinned checksum');
    await writeFile(join(cwd, 'release.tar.gz'), archive);
    await promisify(execFile)('tar', ['-xzf', 'release.tar.gz'], { cwd, env });
    return join(cwd, name, 'nats-server');
  };
  return [{ name: `NATS's release ${version}`, unpack }];
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    ({ cause, message }) => {
      throw new Error(`no connection: ${cause?.code ?? message}`);
    },
  );
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > MAX_BYTES) throw new Error('the download is too large to be the release');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
