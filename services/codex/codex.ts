// Runs one isolated Codex turn per call, for the executors and the judge.
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Artifact, Controls } from '../../schemas/controls.js';
import { refuse } from '../../schemas/errors.js';
import { digestJson, type JsonObject } from '../../schemas/json.js';
import { createAgent } from '../common/agent.js';
import { readApiKey } from '../common/options.js';
import { readablePaths } from '../common/readable.js';
import { credentialsIn } from '../common/secrets.js';
import { resolveBaseUrl } from '../openai/base-url.js';
import { instructionsOf } from '../resources/artifact.js';
import type { Driver } from './drivers.js';
import { type CodexReply, readEvents } from './events.js';
import type { CodexConfig, CodexOptions } from './options.js';
import { createPermissions, trySandbox } from './permissions.js';
import { findLogin, readUserSetting } from './user-config.js';

export interface Task extends CodexConfig {
  model: string;
  /** An artifact, or a judge's system prompt. */
  instructions?: Artifact | string;
  prompt: string;
  controls?: Controls;
  signal: AbortSignal;
}

const KEY_VARIABLE = 'CODEX_API_KEY';
const SANDBOX_FIX =
  'upgrade Codex, allow user namespaces, or in a container without gold answers set sandbox: danger-full-access';

const ISOLATION: JsonObject = {
  // Otherwise `env` shows the key to the model and puts it in the trace, as would the snapshot.
  'shell_environment_policy.exclude': [KEY_VARIABLE],
  'features.shell_snapshot': false,
  // These would bring in whatever the user's account has connected.
  'features.apps': false,
  'features.plugins': false,
  // Codex does not report a sub-agent's tool calls, so assertions about tools would miss them.
  'features.multi_agent': false,
  // Codex waits up to 5 s at exit to send them, which would count as the trial's latency.
  'analytics.enabled': false,
};

export async function createCodex(options: CodexOptions, driver: Driver, baseDirectory: string) {
  const { baseUrl, sandbox = 'workspace-write' } = options;
  const key = readApiKey(options, KEY_VARIABLE);
  const chosen = baseUrl ?? options.settings?.model_provider;
  const provider = chosen ?? readUserSetting('model_provider') ?? 'openai';
  if (!chosen && provider !== 'openai') {
    const fix = 'set baseUrl to use that server, or settings: { model_provider: openai }';
    refuse(
      [],
      `Codex's config.toml selects the provider "${provider}", but trials do not load that file; ${fix}`,
    );
  }
  const login = !key && provider === 'openai' ? findLogin() : undefined;
  const permissions = createPermissions(
    sandbox,
    readablePaths(options, driver.files, baseDirectory),
    baseDirectory,
  );
  const settings: JsonObject = {
    ...ISOLATION,
    default_permissions: permissions.name,
    ...(baseUrl && providerSettings(baseUrl, key)),
    ...options.settings,
  };
  const agent = await createAgent(options, {
    ...driver,
    secrets: [key ?? '', ...credentialsIn(options.settings)],
  });

  if (sandbox !== 'danger-full-access' && settings['features.shell_tool'] !== false) {
    const { failure } = await agent.trial(undefined, (trial) =>
      trySandbox(trial, driver.executablePath, permissions),
    );
    if (failure) refuse([], `Codex's sandbox does not start here; ${SANDBOX_FIX}\n${failure.message}`);
  }

  return {
    facets: { ...agent.facets, adapter: `${driver.name}/1`, sandbox, settings: digestJson(settings) },
    preflight: agent.preflight,
    ask: ({
      model,
      effort,
      outputFormat,
      instructions,
      prompt,
      controls,
      signal,
    }: Task): Promise<CodexReply> =>
      agent.trial(controls, async (trial) => {
        const codexHome = join(trial.home, '.codex');
        await mkdir(codexHome);
        // A link, since Codex rotates its tokens: refreshing a copy would log the user out.
        if (login) await symlink(login, join(codexHome, 'auth.json'));
        const outputSchema =
          outputFormat?.kind === 'json-schema'
            ? { value: outputFormat.schema, file: join(trial.home, 'output.schema.json') }
            : undefined;
        if (outputSchema) await writeFile(outputSchema.file, JSON.stringify(outputSchema.value));
        const text =
          typeof instructions === 'string' ? instructions : await instructionsOf(instructions, trial.home);
        const launch = driver.launch({
          prompt,
          model,
          tables: permissions.tablesFor(trial),
          outputSchema,
          settings: {
            // It changes no answer, so it is not among the fingerprinted settings.
            check_for_update_on_startup: false,
            ...settings,
            ...(effort && { model_reasoning_effort: effort }),
            ...(text && { developer_instructions: text }),
          },
        });
        const environment = { CODEX_HOME: codexHome, ...(key && { [KEY_VARIABLE]: key }) };
        return readEvents(await trial.run({ ...launch, environment, signal }));
      }),
  };
}

function providerSettings(baseUrl: string, key: string | undefined): JsonObject {
  const { origin, root } = resolveBaseUrl(baseUrl);
  return {
    model_provider: 'evalmesh',
    'model_providers.evalmesh.name': 'evalmesh',
    'model_providers.evalmesh.base_url': origin + root,
    ...(key && { 'model_providers.evalmesh.env_key': KEY_VARIABLE }),
  };
}
