import { createReadStream, createWriteStream, readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { Header, Pax } from 'tar';
import { MAX_RESOURCE_BYTES } from '../../../proto/wire/limits.js';
import { isInside } from './confine.js';
import { createGoldTest } from './gold.js';
import { refuseAt } from './place.js';
import { MIB, onPath } from './text-file.js';

const MAX_ENTRIES = 100_000;
const BLOCK = 512;

interface Entry {
  file: string;
  path: string;
  type: 'File' | 'Directory';
  size: number;
  mode: number;
}

/**
 * Writes a tar archive that depends only on names, contents and execute bits, so that equal
 * directories have one digest. A link is stored as a copy of what it names. Returns the paths that it left out as gold.
 */
export async function packWorkspace(directory: string, archive: string, gold: string[]): Promise<string[]> {
  const { entries, leftOut } = listEntries(directory, createGoldTest(gold, directory));
  await pipeline(toTar(entries), createWriteStream(archive, { mode: 0o600 }));
  return leftOut;
}

export function listEntries(root: string, isGold: (path: string) => boolean) {
  const leftOut: string[] = [];
  const entries: Entry[] = [];
  let bytes = 0;
  function walk(directory: string, prefix: string, ancestors: string[]): void {
    const real = realpathSync(directory);
    if (ancestors.includes(real)) refuseAt({ file: directory }, 'is a link to its own parent; remove it');
    for (const name of onPath(directory, (path) => readdirSync(path)).sort()) {
      const file = join(directory, name);
      if (!isInside(root, file))
        refuseAt({ file }, 'is a link that leaves the workspace; copy its target in');
      if (isGold(file)) {
        leftOut.push(file);
        continue;
      }
      const stats = statSync(file);
      if (stats.isDirectory())
        entries.push({ file, path: `${prefix}${name}/`, type: 'Directory', size: 0, mode: 0o755 });
      else if (stats.isFile())
        entries.push({
          file,
          path: prefix + name,
          type: 'File',
          size: stats.size,
          mode: stats.mode & 0o100 ? 0o755 : 0o644,
        });
      else refuseAt({ file }, 'is neither a file nor a directory; remove it from the workspace');
      bytes += stats.isFile() ? stats.size : 0;
      if (bytes > MAX_RESOURCE_BYTES || entries.length > MAX_ENTRIES)
        refuseAt(
          { file: root },
          `holds over ${MAX_RESOURCE_BYTES / MIB} MiB or ${MAX_ENTRIES} files; trim it`,
          'too-large',
        );
      if (stats.isDirectory()) walk(file, `${prefix}${name}/`, [...ancestors, real]);
    }
  }
  walk(root, '', []);
  return { entries, leftOut };
}

async function* toTar(entries: Entry[]): AsyncGenerator<Buffer> {
  for (const { file, ...entry } of entries) {
    const block = Buffer.alloc(BLOCK);
    const needsLongName = new Header({ ...entry, mtime: new Date(0) }).encode(block);
    if (needsLongName) yield new Pax({ path: entry.path }).encode();
    yield block;
    if (entry.type === 'Directory') continue;
    let size = 0;
    for await (const chunk of createReadStream(file)) {
      size += chunk.length;
      yield chunk;
    }
    if (size !== entry.size) refuseAt({ file }, 'changed while it was being read; try again');
    yield Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
  }
  yield Buffer.alloc(2 * BLOCK);
}
