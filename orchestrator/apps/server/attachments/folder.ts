// The private folder in which a request's files are laid out as they were on the dispatcher's machine.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { dirname, join, posix, resolve, sep } from 'node:path';
import { type Issue, refuse } from '../../../../schemas/errors.js';
import { must } from '../../../core/plan/checks.js';
import type { AttachedFile } from '../../../platform/api/file-reader.js';

const MAX_FILES = 10_000;
const MAX_LEVELS_UP = 8;
const PATH_FAULTS = ['EEXIST', 'EISDIR', 'ENOTDIR', 'ENAMETOOLONG', 'EINVAL'];

/**
 * Node's permission model refuses this process whatever is outside `root`, except its own code. The readers
 * look for a file before they open it, so this hides the code too, and makes a refusal name its line.
 */
export function hideAllBut(root: string): void {
  const { existsSync, statSync } = fs;
  const shown = (path: unknown) =>
    `${resolve(String(path))}${sep}`.startsWith(root + sep) ? String(path) : join(root, 'absent');
  Object.assign(fs, {
    existsSync: (path: string) => path === dirname(path) || existsSync(shown(path)),
    statSync: (path: string, options?: fs.StatSyncOptions) => statSync(shown(path), options),
  });
  syncBuiltinESMExports();
}

/** The first file is the contract. */
export function layOut(root: string, files: AttachedFile[]) {
  if (files.length > MAX_FILES) refuse(['files'], `are over ${MAX_FILES}; use "evalmesh run --server"`);
  const levels = Math.max(...files.map(({ path }, at) => levelsUp(path, at)));
  // Deep enough for a path such as ../data/samples.csv to stay inside.
  const directory = join(root, 'files', ...Array<string>(levels).fill('_'));
  for (const [at, { path, content }] of files.entries()) {
    const file = join(directory, path);
    // A browser does not tell which files are executable.
    const mode = content[0] === 0x23 && content[1] === 0x21 ? 0o700 : 0o600;
    try {
      fs.mkdirSync(dirname(file), { recursive: true });
      fs.writeFileSync(file, content, { flag: 'wx', mode });
    } catch (error) {
      if (!PATH_FAULTS.includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
      refuse(['files', at, 'path'], `"${path}" is too long, or clashes with another file's path; rename it`);
    }
  }

  /** Makes the paths in a text start where those of the files do. */
  function shorten(text: string): string {
    let short = text;
    for (let above = directory, way = ''; above !== dirname(above); above = dirname(above), way += '../')
      if (above.startsWith(root)) short = short.replaceAll(above + sep, way);
    return short.replaceAll(root, '');
  }
  const reword = ({ file, message, ...issue }: Issue): Issue => ({
    ...issue,
    file: file && shorten(file),
    message: shorten(message) + (issue.reasonCode === 'unreadable-file' ? ADVICE : ''),
  });
  return { contractFile: join(directory, must(files[0]).path), shorten, reword };
}

const ADVICE = '. Only attached files are read: attach it, and name it by a relative path';

function levelsUp(path: string, at: number): number {
  const levels = posix
    .normalize(path)
    .split('/')
    .filter((name) => name === '..').length;
  if (/^$|^\/|^\w:|[\\\0]/.test(path) || levels > MAX_LEVELS_UP)
    refuse(
      ['files', at, 'path'],
      `"${path}" must be a relative path near the contract, such as data/samples.csv or ../samples.csv`,
    );
  return levels;
}
