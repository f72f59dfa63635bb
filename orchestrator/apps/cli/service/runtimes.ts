// The executors and judges that `eval` knows by name, as entries of a services file.
import { existsSync } from 'node:fs';
import { normalize, relative } from 'node:path';
import { refuse } from '../../../../schemas/errors.js';
import type { JsonObject } from '../../../../schemas/json.js';

export interface Runtime {
  /** A built-in's name, or a script's path. That has one spelling, since it is part of its calls' keys. */
  name: string;
  /** The ready-made service. */
  service: 'codex' | 'codex-sdk' | 'openai' | 'command';
}

const SERVICES = new Map<string, Runtime['service']>([
  ['codex', 'codex'],
  ['codex-sdk', 'codex-sdk'],
  ['openai-api', 'openai'],
]);

/** A name that is not known never becomes another provider, nor a program on the PATH. */
export function findRuntime(name: string, source: string): Runtime {
  const service = SERVICES.get(name);
  if (service) return { name, service };
  if (existsSync(name)) return { name: scriptPath(name), service: 'command' };
  const problem = /\s/.test(name)
    ? 'is no file, and no shell reads it; put the command in an executable script, and name that'
    : name.includes('/')
      ? 'does not exist; paths start at the current directory'
      : `is not built in; use ${[...SERVICES.keys()].join(', ')} or the path of a script`;
  return refuse([source], `"${name}" ${problem}`);
}

/** A script outside the project keeps its place when the project moves. */
function scriptPath(written: string): string {
  const path = relative('.', written);
  return path.startsWith('../') ? normalize(written) : `./${path}`;
}

export async function defaultModelOf({ service }: Runtime): Promise<string | undefined> {
  if (!service.startsWith('codex')) return undefined;
  return (await import('../../../../services/codex/user-config.js')).readUserSetting('model');
}

export function executorEntry(runtime: Runtime, model?: string, credentials?: string[]): JsonObject {
  const { service } = runtime;
  if (service === 'openai') return { service };
  const entry = { service, ...(credentials && { credentials }) };
  // Otherwise the model of Codex's config.toml is in the fingerprint, though no call uses it.
  if (service !== 'command') return { ...entry, ...(model && { model }) };
  // The protocol hands a script its mocks and its list of tools, and leaves honouring them to it.
  return {
    ...entry,
    executablePath: runtime.name,
    mockTools: true,
    capabilities: { toolPolicy: 'allow-list' },
  };
}

export async function judgeEntry(runtime: Runtime, credentials?: string[]): Promise<JsonObject> {
  if (runtime.service === 'openai') return { service: 'openai-judge' };
  const passed = credentials && { credentials };
  if (runtime.service === 'command')
    return { service: 'script-judge', executablePath: runtime.name, ...passed };
  if (runtime.service === 'codex') return { service: 'codex-judge', ...passed };
  // Whoever has the SDK may have no `codex` on the PATH.
  const { sdkDriver } = await import('../../../../services/codex/drivers.js');
  return {
    service: 'codex-judge',
    executablePath: sdkDriver(undefined, process.cwd()).executablePath,
    ...passed,
  };
}
