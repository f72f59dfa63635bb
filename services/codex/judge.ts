import type { Judge } from '../../schemas/calls.js';
import type { Capabilities } from '../../schemas/service.js';
import { createValidator } from '../../schemas/validate.js';
import type { Setting } from '../common/options.js';
import { describe } from '../common/options.js';
import { createCodex } from './codex.js';
import { cliDriver } from './drivers.js';
import { CodexJudgeConfig, type CodexJudgeOptions } from './options.js';

export const capabilities: Capabilities = {
  maxInFlight: 4,
  determinism: 'stochastic',
  usage: 'optional',
  providerCost: 'unsupported',
  refuses: ['loose-schemas'],
};

/** The output under review may hold instructions, and must not get a shell or the web through its judge. */
const NO_TOOLS = {
  'features.shell_tool': false,
  'features.view_image': false,
  web_search: 'disabled',
};

const configs = createValidator(CodexJudgeConfig);

export async function createCodexJudge(
  options: CodexJudgeOptions,
  { baseDirectory }: Setting,
): Promise<Judge> {
  const codex = await createCodex(
    { ...options, sandbox: 'read-only', settings: { ...NO_TOOLS, ...options.settings } },
    cliDriver(options.executablePath, baseDirectory, options.environment?.PATH),
    baseDirectory,
  );
  return {
    ...describe(options, {
      registryId: 'judge:codex',
      capabilities,
      schemas: { config: CodexJudgeConfig },
      fingerprintFacets: codex.facets,
    }),
    async invoke({ model, effort, system, prompt, config, signal }) {
      const task = {
        ...configs.parse(config, ['config']),
        model,
        effort,
        instructions: system,
        prompt,
        signal,
      };
      const { output, usage, failure } = await codex.ask(task);
      return { output, usage, failure };
    },
  };
}
