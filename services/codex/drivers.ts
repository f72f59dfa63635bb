// The two ways to start a turn: the command line, and the SDK. Both print the same events.
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { refuse } from '../../schemas/errors.js';
import type { JsonObject } from '../../schemas/json.js';
import { findExecutable } from '../command/program.js';
import type { Installation } from '../common/agent.js';
import { textAt } from '../common/model.js';
import { findPackage } from '../common/packages.js';
import type { ProcessOptions } from '../resources/process.js';

export interface CodexTurn {
  prompt: string;
  model: string;
  /** Settings as TOML, for tables whose keys hold dots. */
  tables: string[];
  /** By dotted key. */
  settings: JsonObject;
  outputSchema?: { value: JsonObject; file: string };
}

export interface Driver extends Omit<Installation, 'secrets'> {
  name: 'codex' | 'codex-sdk';
  launch(turn: CodexTurn): Pick<ProcessOptions, 'executablePath' | 'arguments' | 'input'>;
}

const SDK = '@openai/codex-sdk';

export function cliDriver(written = 'codex', baseDirectory: string, path = process.env.PATH): Driver {
  const executablePath = findExecutable(written, baseDirectory, path);
  const real = realpathSync(executablePath);
  // npm installs a small launcher, whose text says nothing of the binary that it starts.
  const binary = basename(real) === 'codex.js' ? findBinary(real) : undefined;
  return {
    name: 'codex',
    executablePath,
    files: binary ? [executablePath, binary] : [executablePath],
    launch: ({ prompt, model, tables, settings, outputSchema }) => ({
      executablePath,
      input: prompt,
      arguments: [
        ...[
          'exec',
          '--json',
          '--ephemeral',
          '--ignore-user-config',
          '--ignore-rules',
          '--skip-git-repo-check',
        ],
        `--model=${model}`,
        ...tables.map((table) => `--config=${table}`),
        // These JSON values are TOML too, except that TOML has no bare DEL.
        ...Object.entries(settings).map(
          ([key, value]) => `--config=${key}=${JSON.stringify(value).replaceAll('\x7f', '\\u007f')}`,
        ),
        ...(outputSchema ? [`--output-schema=${outputSchema.file}`] : []),
        '-',
      ],
    }),
  };
}

/** The SDK signals only its direct child and caps nothing, so it runs in a process that we can stop whole. */
export function sdkDriver(packagePath: string | undefined, baseDirectory: string): Driver {
  const directory = packagePath
    ? resolve(baseDirectory, packagePath)
    : (findPackage(SDK, join(baseDirectory, 'file')) ?? findPackage(SDK, import.meta.url));
  if (!directory || !existsSync(join(directory, 'package.json')))
    refuse(packagePath ? ['packagePath'] : [], `${SDK} was not found; run: npm install ${SDK}`);
  const manifest = JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
  const main = realpathSync(join(directory, textAt(manifest, '/exports/./import') ?? 'dist/index.js'));
  const launcher = findPackage('@openai/codex', main);
  const binary =
    (launcher && findBinary(join(launcher, 'package.json'))) ??
    refuse(
      [],
      `${SDK} has no Codex binary for this platform; install it again with its optional dependencies`,
    );
  const runner = createRequire(import.meta.url).resolve('#entry/codex-sdk-turn');
  return {
    name: 'codex-sdk',
    executablePath: binary,
    files: [main, binary],
    launch: (turn) => ({
      executablePath: process.execPath,
      arguments: [runner, pathToFileURL(main).href],
      input: JSON.stringify(turn),
    }),
  };
}

function findBinary(from: string): string | undefined {
  const directory = findPackage(`@openai/codex-${process.platform}-${process.arch}`, from);
  const vendor = directory && join(directory, 'vendor');
  if (!vendor || !existsSync(vendor)) return undefined;
  const files = readdirSync(vendor, { recursive: true, withFileTypes: true });
  const binary = files.find((file) => file.isFile() && file.name === 'codex');
  return binary && join(binary.parentPath, binary.name);
}
