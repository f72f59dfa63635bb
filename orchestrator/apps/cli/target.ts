import { existsSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { refuse } from '../../../schemas/errors.js';

export const DEFAULT_DATA_DIR = '.evalmesh';

export interface TargetOptions {
  dataDir?: string;
  server?: string;
}

/** Absent for a local run. */
export function serverOf({ server, dataDir }: TargetOptions): string | undefined {
  return server ?? (dataDir === undefined ? process.env.EVALMESH_SERVER || undefined : undefined);
}

const starters = new WeakSet<Command>();

/** Marks a command that may be the first on a data directory. Any other refuses one that does not exist. */
export function mayStartDataDir(command: Command): Command {
  starters.add(command);
  return command;
}

export function assertDataDirExists(command: Command): void {
  const { dataDir } = command.opts<TargetOptions>();
  if (dataDir !== undefined && !starters.has(command) && !existsSync(dataDir))
    refuse(['--data-dir'], `${dataDir} does not exist; check the path`);
}

export function withTarget(command: Command): Command {
  return command
    .hook('preAction', assertDataDirExists)
    .addOption(
      new Option('--data-dir <dir>', `where local runs are kept (default: ${DEFAULT_DATA_DIR})`).conflicts(
        'server',
      ),
    )
    .option('--server <url>', 'use this server, with the key in EVALMESH_API_KEY (default: EVALMESH_SERVER)');
}

export function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

/** For an option that may be repeated. */
export const collect = (value: string, earlier: string[] = []) => [...earlier, value];
