import { realpathSync } from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
import { onPath } from './text-file.js';

/** Whether `path`, with its links followed, lies in `directory`. */
export function isInside(directory: string, path: string): boolean {
  const real = (file: string) => onPath(file, (name) => realpathSync(name));
  const way = relative(real(directory), real(path));
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}
