// The running dsh as an ordinary executor and judge.

import { readFileSync, realpathSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type ExecuteReply, type Executor, IDENTITY_CHANGED, type Judge } from '../../../schemas/calls.js';
import { refuse } from '../../../schemas/errors.js';
import { strict } from '../../../schemas/fields.js';
import { secretsAmong } from '../../../schemas/secret-variables.js';
import { createValidator } from '../../../schemas/validate.js';
import { createMask, createReplyMask } from '../../common/mask.js';
import { taskText } from '../../common/model.js';
import { describe, textRefusals } from '../../common/options.js';
import { findPackage } from '../../common/packages.js';
import { instructionsOf } from '../../resources/artifact.js';
import { createPrivateDirectory, unpackWorkspace } from '../../resources/workspace.js';
import { resourcePath } from '../../sdk/resources.js';
import { capabilities } from '../executor.js';
import { DshConfig } from '../options.js';
import { type FreshAgent, type Setting, type Task, withAgent } from './agents.js';
import { createGuard } from './guard.js';

const configs = createValidator(DshConfig);

type Prepare = (root: string, cwd: string) => Promise<Omit<Task, 'cwd'>>;

export async function createHostServices(setting: Setting, signal: AbortSignal) {
  const { host, caller, selection, cleanupTimeoutMs } = setting;
  const sessions = new Set<string>();
  const guard = createGuard(setting, sessions);
  const secrets = secretsAmong(process.env);
  const [mask, maskReply] = [createMask(secrets), createReplyMask(secrets)];
  const calls = new Set<Promise<unknown>>();

  /** Each agent works in a directory of its own, away from the project. */
  async function inDirectory(prepare: Prepare, use: (agent: FreshAgent) => Promise<ExecuteReply>) {
    const { path, remove } = await createPrivateDirectory();
    try {
      const cwd = join(path, 'work');
      await mkdir(cwd);
      const reply = await withAgent(setting, { ...(await prepare(path, cwd)), cwd }, sessions, use);
      const { failure } = reply;
      return maskReply({
        ...reply,
        failure: failure && { ...failure, message: mask(failure.message ?? '') },
      });
    } finally {
      // An answer is worth more than a directory that could not be removed.
      await remove().catch(console.error);
    }
  }
  function call(...given: Parameters<typeof inDirectory>): Promise<ExecuteReply> {
    const reply = inDirectory(...given).finally(() => calls.delete(reply));
    calls.add(reply);
    return reply;
  }

  // An agent that is asked nothing shows which tools the others will have.
  const { output: tools, failure } = await call(
    async () => ({ model: selection.model, system: '', signal }),
    async (agent) => ({ output: await agent.tools() }),
  );
  if (tools === undefined || failure) refuse([], `dsh could not start an agent: ${failure?.message}`);

  const facets = {
    adapter: 'dsh-host/1',
    hostVersion: hostVersion(),
    provider: selection.provider,
    ...(selection.reasoningEffort && { efforts: { [selection.model]: selection.reasoningEffort } }),
    cleanupTimeoutMs,
  };
  // dsh has no digest of all its plugins and policies, so both services stay `opaque`.
  const executor: Executor = {
    ...describe(
      {},
      {
        registryId: 'executor:dsh',
        capabilities: { ...capabilities, refuses: textRefusals({}) },
        schemas: { config: DshConfig },
        fingerprintFacets: {
          ...facets,
          preset: host.get('agentPresets')?.composedPreset(caller.ctx) ?? null,
          sandbox: host.get('sandboxPolicy')?.resolve({ session: caller.session }).mode ?? null,
          tools,
          unconfined: guard.obstacle !== undefined,
        },
      },
    ),
    execute: (trial) =>
      call(
        async (root, cwd) => {
          const { model, maxOutputTokens: maxTokens } = configs.parse(trial.config, ['config']);
          await guard.isUp;
          const workspace = trial.controls?.workspace?.digest;
          if (workspace) await unpackWorkspace(await readFile(resourcePath(workspace)), cwd);
          return {
            model,
            maxTokens,
            system: await instructionsOf(trial.artifact, root),
            signal: trial.signal,
          };
        },
        async (agent) =>
          (await agent.tools()) === tools
            ? agent.ask(taskText(trial.input, trial))
            : {
                failure: { code: IDENTITY_CHANGED, message: "dsh's tools have changed since the run began" },
              },
      ),
  };

  const { maxInFlight, determinism, usage, providerCost } = capabilities;
  const judge: Judge = {
    ...describe(
      {},
      {
        registryId: 'judge:dsh',
        capabilities: { maxInFlight, determinism, usage, providerCost },
        schemas: { config: strict({}) },
        fingerprintFacets: facets,
      },
    ),
    async invoke({ model, system, prompt, signal }) {
      const { output, usage, failure } = await call(
        async () => ({ model, system, isJudge: true, signal }),
        (agent) => agent.ask(prompt),
      );
      return { output: typeof output === 'string' ? output : undefined, usage, failure };
    },
  };

  return {
    executor,
    judge,
    hide: guard.hide,
    warning:
      guard.obstacle && `The agents' shell commands can read the gold answers, since ${guard.obstacle}.`,
    /** Waits for the agents that are still being cleaned up. */
    close: () => Promise.allSettled(calls).then(guard.lift),
  };
}

function hostVersion(): string {
  const directory = findPackage('@deepseek-ai/dsh', realpathSync(process.argv[1] ?? '.'));
  if (!directory) refuse([], 'The version of dsh cannot be found; start it from its npm package');
  return JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8')).version;
}
