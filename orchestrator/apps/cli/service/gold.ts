// Where a run's gold answers are, so that its services neither read them nor count them as their own files.
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { resolvePointer } from '../../../../schemas/json.js';
import { ancestry } from '../../../../services/resources/imports.js';
import { readDocument } from '../../files/document.js';
import { DEFAULT_DATA_DIR } from '../target.js';

/** Real paths: the contract, its dataset, the repositories that hold copies of them, and the data directory. */
export async function findGold(contractFile: string, dataDir = DEFAULT_DATA_DIR): Promise<string[]> {
  const dataset = resolvePointer((await readDocument(contractFile)).value, '/dataset/file');
  const files = [
    contractFile,
    ...(typeof dataset === 'string' ? [resolve(dirname(contractFile), dataset)] : []),
  ].map(realPath);
  const repositories = files
    .flatMap(ancestry)
    .map((directory) => join(directory, '.git'))
    .filter(existsSync);
  return [...new Set([...files, ...repositories, dataDir, DEFAULT_DATA_DIR].map(realPath))];
}

/** The data directory may not be there yet. */
function realPath(written: string): string {
  const path = resolve(written);
  return existsSync(path) ? realpathSync(path) : join(realPath(dirname(path)), basename(path));
}
