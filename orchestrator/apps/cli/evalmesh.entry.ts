#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { addAdminCommands } from './admin/commands.js';
import { addAuditCommands } from './audit/commands.js';
import { addCheckCommands } from './check/commands.js';
import { addEvalCommands } from './eval/commands.js';
// Each `commands.ts` only declares. An action imports its own code, which keeps `--help` quick.
import { addLabelCommands } from './labels/commands.js';
import { addRegistryCommands } from './registry/commands.js';
import { addResultsCommands } from './results/commands.js';
import { addRunCommands } from './run/commands.js';
import { addServerCommands } from './server/commands.js';
import { addServiceCommands } from './service/commands.js';
import { addViewCommands } from './view/commands.js';

const program = new Command('evalmesh')
  .description('Is the new version of this AI system better, and can you prove it?')
  .version(createRequire(import.meta.url)('evalmesh/package.json').version)
  .enablePositionalOptions()
  .exitOverride();
for (const add of [
  addRunCommands,
  addEvalCommands,
  addResultsCommands,
  addLabelCommands,
  addViewCommands,
  addAuditCommands,
  addCheckCommands,
  addServiceCommands,
  addServerCommands,
  addRegistryCommands,
  addAdminCommands,
])
  add(program);

let wantsJson = false;
program.hook('preAction', (_, command) => {
  wantsJson = command.opts().json === true;
});

// Node's own code for a crash is 1, which here would mean a regression.
process.on('uncaughtException', (error) => {
  console.error(error);
  process.exit(4);
});

// A reader such as `head` may leave early. The command still ends with its own exit code.
process.stdout.on('error', (error) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await program.parseAsync();
} catch (caught) {
  if (caught instanceof CommanderError) process.exitCode = caught.exitCode && 2;
  else process.exitCode = (await import('./failure.js')).reportFailure(caught, wantsJson);
}
