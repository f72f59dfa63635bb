// What an agent may read.
// It is a list of what is allowed, since nothing here knows where the gold answers are.
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { refuse } from '../../schemas/errors.js';
import type { AgentOptions } from './options.js';

const SYSTEM = ['/bin', '/sbin', '/lib', '/lib64', '/usr', '/etc'];

/** The programs on the PATH, the agent's own `files`, and what the options add. All are real paths. */
export function readablePaths(options: AgentOptions, files: string[], baseDirectory: string): string[] {
  const kept = real([baseDirectory, homedir(), tmpdir()]);
  const isHarmless = (path: string) => !kept.some((directory) => holds(path, directory));
  const searched = (options.environment?.PATH ?? process.env.PATH ?? '').split(delimiter).filter(isAbsolute);
  // A toolchain keeps its libraries beside its programs.
  const toolchains = searched.filter((path) => /^(\.?bin|shims)$/.test(basename(path))).map(dirname);
  const added = (options.readable ?? []).map((written, index) => {
    const path = resolve(baseDirectory, written);
    return existsSync(path) ? path : refuse(['readable', index], `${path} does not exist; check the path`);
  });
  const found = real([...searched, ...toolchains, ...real(files).map(installationOf)]).filter(isHarmless);
  return [...new Set([...found, ...real([...files, ...added])])];
}

/** The system's directories, around a project that lies inside one, as /usr/src/app does. */
export function systemPaths(baseDirectory: string): string[] {
  // The resolver's file is often a link into /run.
  return real([...SYSTEM, '/etc/resolv.conf']).flatMap((path) => around(path, real([baseDirectory])));
}

/** What a sandbox that grants the system's directories whole would show of the project. */
export function exposedPaths(baseDirectory: string, readable: string[]): string[] {
  const project = realpathSync(baseDirectory);
  return real(SYSTEM).some((path) => holds(path, project)) ? around(project, readable) : [];
}

/** Paths that together make up `path` without the `holes`. */
function around(path: string, holes: string[]): string[] {
  if (holes.includes(path)) return [];
  if (!holes.some((hole) => holds(path, hole))) return [path];
  const children = readdirSync(path, { withFileTypes: true }).filter((entry) => !entry.isSymbolicLink());
  return children.flatMap(({ name }) => around(join(path, name), holes));
}

function installationOf(file: string): string {
  return /^.*?\/node_modules(?=\/)/.exec(file)?.[0] ?? file;
}

function real(paths: string[]): string[] {
  return paths.filter((path) => existsSync(path)).map((path) => realpathSync(path));
}

function holds(directory: string, path: string): boolean {
  return join(path, sep).startsWith(join(directory, sep));
}
