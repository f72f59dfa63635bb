import type { Static } from '@sinclair/typebox';
import type { Executor } from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import { choice, flag, optional, strict } from '../../schemas/fields.js';
import type { Setting } from '../common/options.js';
import { identityFields } from '../common/options.js';
import { createCustomExecutor } from './custom-executor.js';
import { Declaration } from './declaration.js';
import { createProgram, ProgramOptions } from './program.js';
import { createSubprocessExecutor } from './subprocess-command.js';

export const CommandOptions = strict({
  ...Declaration.properties,
  registryId: identityFields.registryId,
  version: identityFields.version,
  maxInFlight: identityFields.maxInFlight,
  ...ProgramOptions.properties,
  protocol: optional(choice('custom-executor', 'subprocess-command'), 'Default `custom-executor`.'),
  mockTools: optional(flag, 'Gives the program a hook and fake MCP servers that match and count its mocks.'),
});
export type CommandOptions = Static<typeof CommandOptions>;

export function createCommandExecutor(options: CommandOptions, { baseDirectory }: Setting): Executor {
  const { registryId = 'executor:command', version = '1', maxInFlight } = options;
  const capabilities = { ...options.capabilities, ...(maxInFlight && { maxInFlight }) };
  const declaration = { ...options, registryId, version, capabilities };
  if (options.protocol === 'subprocess-command') {
    if (options.mockTools) refuse(['mockTools'], 'needs the protocol "custom-executor"');
    return createSubprocessExecutor(declaration, createProgram(options, { baseDirectory }));
  }
  if (options.workingDirectory)
    refuse(['workingDirectory'], 'each trial runs in a directory of its own; give it a workspace instead');
  return createCustomExecutor(declaration, createProgram(options, { baseDirectory, runsElsewhere: true }));
}
