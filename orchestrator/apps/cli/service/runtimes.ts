// The executors and judges that `eval` knows by name, as entries of a services file.
import { existsSync } from 'node:fs';
import { refuse } from '../../../../schemas/errors.js';
import type { JsonObject } from '../../../../schemas/json.js';

export interface Runtime {
  /** As the user wrote it. */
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
  if (existsSync(name)) return { name, service: 'command' };
  const problem = /\s/.test(name)
    ? 'is no file, and no shell reads it; put the command in an executable script, and name that'
    : name.includes('/')
      ? 'does not exist; paths start at the current directory'
      : `is not built in; use ${[...SERVICES.keys()].join(', ')} or the path of a script`;
  return refuse([source], `"${name}" ${problem}`);
}

export async function defaultModelOf({ service }: Runtime): Promise<string | undefined> {
  if (!service.startsWith('codex')) return undefined;
  return (await import('../../../../services/codex/user-config.js')).readUserSetting('model');
}

const pathOf = ({ name }: Runtime) => (name.includes('/') ? name : `./${name}`);

export function executorEntry(runtime: Runtime, credentials?: string[]): JsonObject {
  const { service } = runtime;
  if (service === 'openai') return { service };
  const entry = { service, ...(credentials && { credentials }) };
  if (service !== 'command') return entry;
  // The protocol hands a script its mocks and its list of tools, and leaves honouring them to it.
  return {
    ...entry,
    executablePath: pathOf(runtime),
    mockTools: true,
    capabilities: { toolPolicy: 'allow-list' },
  };
}

export async function judgeEntry(runtime: Runtime, credentials?: string[]): Promise<JsonObject> {
  if (runtime.service === 'openai') return { service: 'openai-judge' };
  const passed = credentials && { credentials };
  if (runtime.service === 'command')
    return { service: 'script-judge', executablePath: pathOf(runtime), ...passed };
  if (runtime.service === 'codex') return { service: 'codex-judge', ...passed };
  // Whoever has the SDK may have no `codex` on the PATH.
  const { sdkDriver } = await import('../../../../services/codex/drivers.js');
  return {
    service: 'codex-judge',
    executablePath: sdkDriver(undefined, process.cwd()).executablePath,
    ...passed,
  };
}
