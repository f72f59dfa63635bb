// A user's program: its options, its identity, and running it once.
import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Static, Type } from '@sinclair/typebox';
import which from 'which';
import type { Requirements } from '../../schemas/controls.js';
import { refuse } from '../../schemas/errors.js';
import { about, flag, integer, list, mapOf, optional, strict } from '../../schemas/fields.js';
import { digestBytes, digestJson, type JsonObject } from '../../schemas/json.js';
import { readVariable, variableName } from '../common/options.js';
import {
  DEFAULT_MAX_OUTPUT_BYTES,
  type ProcessOptions,
  type ProcessOutcome,
  runProcess,
} from '../resources/process.js';
import { checkRequirements } from '../sdk/preflight.js';

const withoutNul = { pattern: '^[^\\u0000]*$', title: 'text without a NUL character' };
const word = Type.String(withoutNul);
const name = Type.String({ ...withoutNul, minLength: 1 });

export const ProgramOptions = strict({
  executablePath: about(name, 'A path, or a name on the PATH. No shell reads it.'),
  arguments: optional(list(word)),
  environment: optional(mapOf(word), 'Its variables besides PATH. They are part of the fingerprint.'),
  credentials: optional(list(variableName), "Variables to pass on from the service's. Their values are not."),
  workingDirectory: optional(name),
  timeoutMs: optional(integer(1), "Beside the run's own time-out. Default none."),
  maxOutputBytes: optional(integer(1, 2 ** 28), 'For stdout and stderr separately. Default 10 MiB.'),
  identityFiles: optional(list(name), 'Fingerprinted with the executable. Default: files in `arguments`.'),
  showStderr: optional(flag, "Copies its stderr to the service's, for debugging."),
});
export type ProgramOptions = Static<typeof ProgramOptions>;

export type ProgramFault = Exclude<ProcessOutcome, 'completed'> | 'identity-changed';

export interface Program {
  facets: JsonObject;
  /** Looks at what the program will see. */
  preflight(requirements: Requirements, allowedCommands?: string[]): Promise<string[]>;
  run(
    input: string,
    options: Partial<Pick<ProcessOptions, 'signal' | 'workingDirectory' | 'environment'>>,
  ): Promise<{ stdout: string } | { fault: ProgramFault; message: string }>;
}

interface Placement {
  baseDirectory: string;
  /** It will run in a trial's directory, from where a relative path to its script would lead nowhere. */
  runsElsewhere?: boolean;
}

export function createProgram(options: ProgramOptions, { baseDirectory, runsElsewhere }: Placement): Program {
  const {
    timeoutMs,
    maxOutputBytes = DEFAULT_MAX_OUTPUT_BYTES,
    credentials,
    arguments: words = [],
  } = options;
  const environment = { PATH: process.env.PATH, ...options.environment, ...readCredentials(credentials) };
  const workingDirectory = resolve(baseDirectory, options.workingDirectory ?? '');
  const executablePath = findExecutable(options.executablePath, baseDirectory, environment.PATH);
  const asFile = (word: string) => {
    const path = resolve(workingDirectory, word);
    return fileStamp(path) ? path : undefined;
  };
  const otherFiles =
    options.identityFiles?.map((path) => resolve(baseDirectory, path)) ??
    words.flatMap((word) => asFile(word) ?? []);
  const files = [executablePath, ...otherFiles].map(pinFile);
  const launch = {
    executablePath,
    arguments: runsElsewhere ? words.map((word) => asFile(word) ?? word) : words,
    timeoutMs,
    maxOutputBytes,
  };
  // Paths count as they were written, so that a copy in another directory is the same service.
  const command = digestJson({
    derivation: 'omk.eval-runtime.subprocess-command-identity/v1',
    executablePath: options.executablePath,
    arguments: words,
    environmentDigest: digestJson(options.environment ?? {}),
    workingDirectory: options.workingDirectory,
    timeoutMs,
    maxOutputBytes,
  });

  return {
    facets: { command, files: files.map(({ digest }) => digest), credentials: credentials?.toSorted() ?? [] },
    preflight: (requirements, allowedCommands) =>
      checkRequirements(requirements, { allowedCommands, cwd: workingDirectory, env: environment }),
    async run(input, call) {
      const changed = files.find((file) => file.hasChanged());
      if (changed) {
        const message = `${changed.path} has changed since the service started; restart it with a new version`;
        return { fault: 'identity-changed', message };
      }
      const { outcome, message, stdout, stderr } = await runProcess({
        ...launch,
        input,
        signal: call.signal,
        workingDirectory: call.workingDirectory ?? workingDirectory,
        environment: { ...environment, ...call.environment },
      });
      if (options.showStderr) process.stderr.write(stderr);
      if (outcome === 'completed') return { stdout };
      const hint = stderr && !options.showStderr ? '; set showStderr: true to see its stderr' : '';
      return { fault: outcome, message: `The program failed: ${message}${hint}` };
    },
  };
}

export function readCredentials(names: string[] = []): Record<string, string> {
  return Object.fromEntries(names.map((name, at) => [name, readVariable(name, ['credentials', at])]));
}

export function findExecutable(written: string, baseDirectory: string, path: string | undefined): string {
  const local = resolve(baseDirectory, written);
  const isPath = written.includes('/');
  const found = which.sync(isPath ? local : written, { path, nothrow: true });
  if (found) return resolve(found);
  const explain = () => {
    if (fileStamp(local))
      return isPath ? 'is not executable; run chmod +x on it' : `is not on the PATH; write "./${written}"`;
    if (/\s/.test(written)) return 'was not found; name one program, and put the rest in "arguments"';
    return isPath
      ? `was not found at ${local}; correct the path`
      : 'is not on the PATH; install it, or give its path';
  };
  return refuse(['executablePath'], `"${written}" ${explain()}`);
}

/** Changes with every write to a regular file, and is `undefined` for anything else. */
function fileStamp(path: string): string | undefined {
  try {
    const stats = statSync(path, { bigint: true });
    return stats.isFile() ? `${stats.ino} ${stats.size} ${stats.ctimeNs}` : undefined;
  } catch {
    return undefined;
  }
}

/** An interpreter is too large to hash before every start, so only a file that was touched is read again. */
export function pinFile(path: string) {
  let stamp =
    fileStamp(path) ?? refuse(['identityFiles'], `${path} is not a file; list each file by its path`);
  const digest = digestBytes(readFileSync(path));
  return {
    path,
    digest,
    hasChanged(): boolean {
      const now = fileStamp(path);
      if (now === stamp) return false;
      if (!now || digestBytes(readFileSync(path)) !== digest) return true;
      stamp = now;
      return false;
    },
  };
}
