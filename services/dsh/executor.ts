import { join, resolve } from 'node:path';
import type { Executor } from '../../schemas/calls.js';
import { TAKES_FILES } from '../../schemas/controls.js';
import { refuse } from '../../schemas/errors.js';
import type { Capabilities } from '../../schemas/service.js';
import { createValidator } from '../../schemas/validate.js';
import { findExecutable } from '../command/program.js';
import { createAgent } from '../common/agent.js';
import { taskText } from '../common/model.js';
import type { Setting } from '../common/options.js';
import { describe, parseHttpUrl, readApiKey, textRefusals } from '../common/options.js';
import { readablePaths, systemPaths } from '../common/readable.js';
import { instructionsOf } from '../resources/artifact.js';
import { confine } from './confine.js';
import { createDialogue } from './dialogue.js';
import { DshConfig, type DshOptions } from './options.js';
import { defaultProfile, installProfile, readProfile } from './profile.js';

export const capabilities: Capabilities = {
  maxInFlight: 4,
  mayQueue: true,
  determinism: 'stochastic',
  inputKinds: ['text'],
  additions: [TAKES_FILES],
  trace: 'required',
  usage: 'optional',
  providerCost: 'unsupported',
  workspace: true,
};

const DEEPSEEK = 'deepseek-official';
const KEY_VARIABLE = 'DEEPSEEK_API_KEY';
const ARGUMENTS = ['--profile', 'evalmesh'];

const configs = createValidator(DshConfig);

export async function createDshExecutor(options: DshOptions, { baseDirectory }: Setting): Promise<Executor> {
  const { baseUrl, provider = DEEPSEEK, unconfined = false } = options;
  const path = options.environment?.PATH ?? process.env.PATH;
  const executablePath = findExecutable(options.executablePath ?? 'dsh', baseDirectory, path);
  if (baseUrl) parseHttpUrl(baseUrl, ['baseUrl']);
  const key = readApiKey(options, KEY_VARIABLE);
  if (!key && provider === DEEPSEEK)
    refuse([], `needs a key; ${baseUrl ? '' : `set ${KEY_VARIABLE}, or `}name its variable in apiKeyEnv`);
  const profile = options.profileDirectory
    ? readProfile(resolve(baseDirectory, options.profileDirectory))
    : defaultProfile(executablePath);
  const files = [executablePath, ...profile.files];
  const agent = await createAgent(options, { executablePath, files, secrets: key ? [key] : [] });
  const commandLine = unconfined
    ? () => ({ executablePath, arguments: ARGUMENTS })
    : await confine(executablePath, ARGUMENTS, [
        ...systemPaths(baseDirectory),
        ...readablePaths(options, profile.plugins ? [...files, profile.plugins] : files, baseDirectory),
      ]);

  return {
    ...describe(options, {
      registryId: 'executor:dsh',
      capabilities: { ...capabilities, refuses: textRefusals(options) },
      schemas: { config: DshConfig },
      fingerprintFacets: { ...agent.facets, adapter: 'dsh/2', provider, unconfined },
    }),
    preflight: agent.preflight,
    execute: (call) =>
      agent.trial(call.controls, async (trial) => {
        const { model, maxOutputTokens: maxTokens } = configs.parse(call.config, ['config']);
        const dshHome = join(trial.home, '.dsh');
        await installProfile(profile, join(dshHome, 'profiles', 'evalmesh'));
        // dsh's system prompt is a template with no escape, so the artifact leads the user's turn instead.
        const prompt = [await instructionsOf(call.artifact, trial.home), taskText(call.input, call)]
          .filter(Boolean)
          .join('\n\n---\n\n');
        const dialogue = createDialogue(
          { cwd: trial.work, provider, model, ...(maxTokens && { maxTokens }) },
          prompt,
        );
        const result = await trial.run({
          ...commandLine(trial.root),
          environment: {
            DSH_HOME: dshHome,
            DSH_TELEMETRY_DISABLED: '1',
            ...(key && { [KEY_VARIABLE]: key }),
            ...(baseUrl && { DEEPSEEK_BASE_URL: baseUrl.replace(/\/+$/, '') }),
          },
          input: dialogue.input,
          onLine: dialogue.onLine,
          signal: call.signal,
        });
        return dialogue.toReply(result);
      }),
  };
}
