import { cpSync, existsSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, relative } from 'node:path';
import { refuse } from '../../../../schemas/errors.js';
import { commandLine, quote, shortPath } from '../command-line.js';
import { paint } from '../terminal.js';
import { examplePath, pythonPackagePath } from './examples.js';

export function init(directory: string, { language }: { language: string }): void {
  const source = examplePath(language === 'javascript' ? 'starter' : language);
  const names = readdirSync(source).sort();
  refuseTaken(directory, names);
  cpSync(source, directory, { recursive: true });
  const contract = join(directory, 'contract.yaml');
  writeFileSync(contract, schemaLine(directory) + readFileSync(contract, 'utf8'));
  const run = commandLine('run', contract, '--services', join(directory, 'services.yaml'));
  const steps = [...(language === 'python' ? pythonSetup(directory) : []), run];
  console.log(`${paint(`Wrote ${names.join(', ')} to ${directory}. Run it with:`)}\n`);
  console.log(steps.map((step) => `  ${paint(step, 'bold')}\n`).join(''));
  console.log('Then put your own samples in, and call your own system from the executor.');
}

export function refuseTaken(directory: string, names: string[]): void {
  const taken = names.filter((name) => existsSync(join(directory, name)));
  if (taken.length > 0)
    refuse(
      [],
      `${directory} already has ${taken.join(', ')}; name a new directory, such as: ${commandLine('init', 'my-eval')}`,
    );
}

function pythonSetup(directory: string): string[] {
  const venv = join(directory, '.venv');
  return [
    `python3 -m venv ${quote(venv)}`,
    `. ${quote(join(venv, 'bin', 'activate'))}`,
    `pip install ${quote(shortPath(pythonPackagePath()))}`,
  ];
}

/** The comment that gives an editor completion. Its path starts at the contract. */
export function schemaLine(directory: string): string {
  const schema = createRequire(import.meta.url).resolve('evalmesh/schemas/contract.schema.json');
  return `# yaml-language-server: $schema=${relative(realpathSync(directory), schema)}\n`;
}
