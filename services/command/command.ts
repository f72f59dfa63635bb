import type { Static } from '@sinclair/typebox';
import type { Executor } from '../../schemas/calls.js';
import { refuse } from '../../schemas/errors.js';
import { choice, flag, optional, strict } from '../../schemas/fields.js';
import { identityFields } from '../common/options.js';
import { mockToolsFiles } from '../resources/mocks/lease.js';
import { createCustomExecutor } from './custom-executor.js';
import { Declaration } from './declaration.js';
import { ConfinementOptions, createProgram, ProgramOptions, type ProgramSetting } from './program.js';
import { createSubprocessExecutor } from './subprocess-command.js';

export const CommandOptions = strict({
  ...Declaration.properties,
  registryId: identityFields.registryId,
  version: identityFields.version,
  maxInFlight: identityFields.maxInFlight,
  ...ProgramOptions.properties,
  ...ConfinementOptions.properties,
  protocol: optional(choice('custom-executor', 'subprocess-command'), 'Default `custom-executor`.'),
  mockTools: optional(flag, 'Gives the program a hook and fake MCP servers that match and count its mocks.'),
});
export type CommandOptions = Static<typeof CommandOptions>;

export function createCommandExecutor(options: CommandOptions, setting: ProgramSetting): Executor {
  const { registryId = 'executor:command', version = '1', maxInFlight } = options;
  const capabilities = { ...options.capabilities, ...(maxInFlight && { maxInFlight }) };
  const declaration = { ...options, registryId, version, capabilities };
  if (options.protocol === 'subprocess-command') {
    if (options.mockTools) refuse(['mockTools'], 'needs the protocol "custom-executor"');
    return createSubprocessExecutor(declaration, createProgram(options, { ...setting, isUnderTest: true }));
  }
  if (options.workingDirectory)
    refuse(['workingDirectory'], 'each trial runs in a directory of its own; give it a workspace instead');
  const helpers = options.mockTools ? mockToolsFiles() : [];
  const placement = { ...setting, isUnderTest: true, runsElsewhere: true, helpers };
  return createCustomExecutor(declaration, createProgram(options, placement));
}
