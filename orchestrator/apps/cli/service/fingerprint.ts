import { readFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import which from 'which';
import { refuse } from '../../../../schemas/errors.js';
import { digestBytes, digestJson } from '../../../../schemas/json.js';
import { isFile } from '../../../../services/resources/imports.js';
import { findProgramFiles } from '../../../../services/resources/program-files.js';
import type { Program } from './entries.js';

/** These differ from machine to machine, and would make the same program's runs incomparable. */
const RUNNERS =
  /^(node|p?np[mx]|yarn|tsx|bun|deno|python[\d.]*|uvx?|poetry|uvicorn|gunicorn|flask|go|cargo|dotnet|java|mvn|gradle|ruby|php|perl|env|(ba|z)?sh)$/;

/** Changes when a `start:` program is edited, and not when its folder moves. It starts in our own directory. */
export function fingerprintProgram({ start, env = {}, identityFiles }: Program, gold?: string[]): string {
  const directory = process.cwd();
  const [command = '', ...words] = start;
  const environment = { ...process.env, ...env };
  const isRunner = RUNNERS.test(basename(command));
  const executable = isRunner ? null : which.sync(command, { path: environment.PATH, nothrow: true });
  const listed = identityFiles?.map((path, at) =>
    isFile(path)
      ? resolve(path)
      : refuse(['identityFiles', at], `${path} is not a file; list each file by its path`),
  );
  const files = findProgramFiles({
    words: [isRunner ? basename(command) : (executable ?? command), ...words],
    directory,
    environment,
    identityFiles: listed,
    gold,
  });
  const relative = (text: string) => text.replaceAll(`${directory}/`, './');
  return digestJson({
    words: [isRunner ? basename(command) : command, ...words].map(relative),
    env: Object.fromEntries(Object.entries(env).map(([name, value]) => [name, relative(value)])),
    files: [...new Set([...(executable ? [resolve(executable)] : []), ...files])].map((file) =>
      digestBytes(readFileSync(file)),
    ),
  });
}
