#!/usr/bin/env node
// Each `commands.ts` only declares. An action imports its own code, which keeps `--help` quick.
import { Command, CommanderError } from 'commander';
import { EvalmeshError, InputError } from '../../schemas/errors.js';
import { addAdminCommands } from './admin/commands.js';
import { addAuditCommands } from './audit/commands.js';
import { addCheckCommands } from './check/commands.js';
import { addRegistryCommands } from './registry/commands.js';
import { addResultsCommands } from './results/commands.js';
import { addServerCommands } from './server/commands.js';
import { addServiceCommands } from './service/commands.js';
import { addViewCommands } from './view/commands.js';

const program = new Command('evalmesh')
  .description('Is the new version of this AI system better, and can you prove it?')
  .exitOverride();
for (const add of [
  addResultsCommands,
  addViewCommands,
  addAuditCommands,
  addCheckCommands,
  addServiceCommands,
  addServerCommands,
  addRegistryCommands,
  addAdminCommands,
])
  add(program);

try {
  await program.parseAsync();
} catch (caught) {
  if (caught instanceof CommanderError) process.exitCode = caught.exitCode && 2;
  else {
    const error = (await import('../client/errors.js')).fromApiError(caught);
    console.error(error instanceof EvalmeshError ? `error: ${error.message}` : error);
    process.exitCode = error instanceof InputError ? 2 : 4;
  }
}
