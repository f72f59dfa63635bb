import type { Executor } from '../../schemas/calls.js';
import { TAKES_FILES } from '../../schemas/controls.js';
import { refuse } from '../../schemas/errors.js';
import type { Capabilities } from '../../schemas/service.js';
import { createValidator } from '../../schemas/validate.js';
import { structuredOutput, taskText } from '../common/model.js';
import type { Setting } from '../common/options.js';
import { describe, textRefusals } from '../common/options.js';
import { createCodex } from './codex.js';
import { cliDriver, type Driver, sdkDriver } from './drivers.js';
import { CodexConfig, type CodexOptions, type CodexSdkOptions } from './options.js';
import { readUserSetting } from './user-config.js';

export const capabilities: Capabilities = {
  maxInFlight: 4,
  mayQueue: true,
  determinism: 'stochastic',
  inputKinds: ['text'],
  // A baseline promises no skills at all, and Codex always finds its built-in and its administrator's.
  artifactKinds: ['skill', 'prompt', 'agent', 'workflow'],
  additions: [TAKES_FILES, 'limits', 'default-model'],
  trace: 'required',
  usage: 'optional',
  providerCost: 'unsupported',
  workspace: true,
};

const NAMES_MODEL = { type: 'object', required: ['model'] };

const configs = createValidator(CodexConfig);

export async function createCodexExecutor(options: CodexOptions, { baseDirectory }: Setting) {
  return createExecutor(
    options,
    cliDriver(options.executablePath, baseDirectory, options.environment?.PATH),
    baseDirectory,
  );
}

export async function createCodexSdkExecutor(options: CodexSdkOptions, { baseDirectory }: Setting) {
  return createExecutor(options, sdkDriver(options.packagePath, baseDirectory), baseDirectory);
}

async function createExecutor(
  options: CodexOptions,
  driver: Driver,
  baseDirectory: string,
): Promise<Executor> {
  // Codex's own default changes with its releases, so the model is always named.
  const defaultModel = options.model ?? readUserSetting('model');
  const codex = await createCodex(options, driver, baseDirectory);
  return {
    ...describe(options, {
      registryId: `executor:${driver.name}`,
      capabilities: { ...capabilities, refuses: [...textRefusals(options), 'loose-schemas'] },
      schemas: { config: defaultModel ? CodexConfig : { ...CodexConfig, allOf: [NAMES_MODEL] } },
      fingerprintFacets: { ...codex.facets, ...(defaultModel && { defaultModel }) },
    }),
    preflight: codex.preflight,
    async execute(call) {
      const config = configs.parse(call.config, ['config']);
      const reply = await codex.ask({
        ...config,
        model: config.model ?? defaultModel ?? refuse(['config'], 'needs the field "model"; add it'),
        instructions: call.artifact,
        prompt: taskText(call.input, call),
        controls: call.controls,
        signal: call.signal,
      });
      if (reply.failure || reply.output === undefined || !config.outputFormat) return reply;
      return { ...reply, output: structuredOutput(reply.output, config.outputFormat) };
    },
  };
}
