import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { Requirements } from '../../schemas/controls.js';

export interface PreflightOptions {
  /** The shell commands that a dataset may ask for, each matched whole. Default: none. */
  allowedCommands?: readonly string[];
  /** Where trials run, and with what. Default: as this process. */
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

const COMMAND_TIMEOUT_MS = 30_000;

/** A sentence for each requirement that this machine does not meet. */
export async function checkRequirements(
  { tools = [], files = [], env: variables = [], preflight = [] }: Requirements,
  { allowedCommands = [], cwd = process.cwd(), env = process.env }: PreflightOptions = {},
): Promise<string[]> {
  const isOnPath = (tool: string) =>
    (env.PATH ?? '').split(delimiter).some((directory) => isProgram(resolve(cwd, directory, tool)));
  const isSet = (name: string) => Object.hasOwn(env, name) && env[name];
  const unmet = [
    ...tools.filter((tool) => !isOnPath(tool)).map((tool) => `the program "${tool}" is not on the PATH`),
    ...files.filter((file) => !existsSync(resolve(cwd, file))).map((file) => `"${file}" does not exist`),
    ...variables.filter((name) => !isSet(name)).map((name) => `the variable ${name} is not set`),
  ];
  for (const command of new Set(preflight)) {
    if (!allowedCommands.includes(command)) {
      unmet.push(`the command "${command}" is not on the service's allow-list, so it was not run`);
      continue;
    }
    const { execa } = await import('execa');
    const { failed, timedOut, exitCode } = await execa(command, {
      shell: true,
      cwd,
      env,
      extendEnv: false,
      stdio: 'ignore',
      timeout: COMMAND_TIMEOUT_MS,
      reject: false,
    });
    if (failed)
      unmet.push(`the command "${command}" ${timedOut ? 'timed out' : `failed (exit ${exitCode})`}`);
  }
  return unmet;
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
