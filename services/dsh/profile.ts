// The profile under which dsh serves JSON-RPC on stdio. Each trial gets a copy.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { refuse } from '../../schemas/errors.js';
import { findPackage } from '../common/packages.js';

const SERVER = '@deepseek-ai/dsh-sdk-jsonrpc-server';
const PROFILE_FILES = ['package.json', 'cordis.patch.yml', 'pnpm-lock.yaml'];

export interface Profile {
  /** To fingerprint. */
  files: string[];
  contents: Record<string, string>;
  plugins?: string;
}

/** dsh's base bundle, without the plugins that watch files or make model calls of their own. */
export function defaultProfile(executablePath: string): Profile {
  const directory =
    findPackage(SERVER, realpathSync(executablePath)) ??
    refuse([], `${SERVER} was not found; install it beside dsh, or set profileDirectory`);
  const server = join(directory, 'lib/index.js');
  const contents = {
    'package.json': JSON.stringify({ dsh: { profile: { bundles: ['@deepseek-ai/dsh-base'] } } }),
    'cordis.patch.yml': JSON.stringify([
      { id: 'hmr', disabled: true },
      { id: 'session-title-llm', disabled: true },
      { insert: [{ id: 'rpc', name: server, inject: ['loader'] }] },
    ]),
  };
  return { files: [server], contents };
}

export function readProfile(directory: string): Profile {
  if (!existsSync(join(directory, 'package.json')))
    refuse(['profileDirectory'], `${directory} has no package.json; name a directory under dsh's profiles/`);
  const files = PROFILE_FILES.map((name) => join(directory, name)).filter((file) => existsSync(file));
  const plugins = join(directory, 'node_modules');
  return {
    files,
    contents: Object.fromEntries(files.map((file) => [basename(file), readFileSync(file, 'utf8')])),
    ...(existsSync(plugins) && { plugins }),
  };
}

export async function installProfile({ contents, plugins }: Profile, target: string): Promise<void> {
  await mkdir(target, { recursive: true });
  await Promise.all(Object.entries(contents).map(([name, text]) => writeFile(join(target, name), text)));
  if (plugins) await symlink(plugins, join(target, 'node_modules'));
}
