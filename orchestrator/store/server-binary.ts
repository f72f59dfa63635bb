import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve, sep } from 'node:path';
import { promisify } from 'node:util';
import { EvalmeshError } from '../../schemas/errors.js';
import { compareVersions, type MinimumVersion, SINGLE_NODE } from './server-version.js';

const CACHED_PREFIX = 'nats-server-';
const ABANDONED_MS = 3_600_000;

const INSTALL_LINES: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'brew install nats-server',
  win32: 'choco install nats-server',
};
const ANYWHERE_ELSE = 'go install github.com/nats-io/nats-server/v2@latest';

export interface ProvideOptions {
  /** Default `SINGLE_NODE`. */
  minimum?: MinimumVersion;
  /** Hears of a download, which takes some seconds and happens once. */
  onNotice?: (message: string) => void;
  env?: NodeJS.ProcessEnv;
}

/**
 * The command that starts a recent enough nats-server: `EVALMESH_NATS_SERVER`, or else the one in the
 * user's cache, or else the one on `PATH`, or else one fetched into the cache.
 */
export async function provideNatsServer(options: ProvideOptions = {}): Promise<string> {
  const { minimum = SINGLE_NODE, onNotice, env = process.env } = options;
  const isRecent = (version?: string): version is string =>
    version !== undefined && compareVersions(version, minimum) >= 0;
  const recentVersion = async (command: string) => {
    const version = await versionOf(command, env);
    return isRecent(version) ? version : undefined;
  };

  const chosen = env.EVALMESH_NATS_SERVER;
  if (chosen) {
    if (await recentVersion(chosen)) return chosen.includes(sep) ? resolve(chosen) : chosen;
    throw new EvalmeshError(
      'NATS_SERVER_MISSING',
      `EVALMESH_NATS_SERVER names ${chosen}, which is not nats-server ${minimum} or later; correct or unset it`,
    );
  }

  // A cached file's name holds its version, which saves starting a process to ask.
  const cache = join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'evalmesh');
  const cached = (version: string) => join(cache, CACHED_PREFIX + version);
  const names = existsSync(cache) ? readdirSync(cache) : [];
  for (const name of names) if (name.startsWith('download-')) await removeIfAbandoned(join(cache, name));
  const newest = names
    .filter((name) => name.startsWith(CACHED_PREFIX))
    .map((name) => name.slice(CACHED_PREFIX.length))
    .sort(compareVersions)
    .at(-1);
  if (isRecent(newest)) return cached(newest);
  if (await recentVersion('nats-server')) return 'nats-server';

  const { findSources, fetchServer } = await import('./server-download.js');
  const sources = await findSources(env);
  let reason = '';
  if (sources.length > 0) {
    onNotice?.(`Fetching nats-server into ${cache} (once)`);
    try {
      return await fetchServer(sources, cache, async (file) => {
        const version = await recentVersion(file);
        return version && cached(version);
      });
    } catch (error) {
      reason = `, and fetching it failed (${(error as Error).message})`;
    }
  }
  throw new EvalmeshError(
    'NATS_SERVER_MISSING',
    `nats-server ${minimum} or later is not on PATH${reason}. Install it with:\n  ${INSTALL_LINES[process.platform] ?? ANYWHERE_ELSE}`,
  );
}

/** An interrupted fetch leaves its folder. A recent one may be another command's, still at work. */
async function removeIfAbandoned(folder: string): Promise<void> {
  try {
    if (Date.now() - (await stat(folder)).mtimeMs > ABANDONED_MS) await rm(folder, { recursive: true });
  } catch {
    // The cache may be read-only, or another command may have been quicker.
  }
}

async function versionOf(command: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const ran = await promisify(execFile)(command, ['--version'], { env, timeout: 30_000 }).catch(() => null);
  return ran?.stdout.match(/^nats-server: v(\d+\.\d+\.\d+)/)?.[1];
}
