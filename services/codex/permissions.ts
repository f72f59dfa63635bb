// Codex's `--sandbox` modes all read the whole disk, so each becomes a permission profile that does not.
import type { Reply } from '../../schemas/calls.js';
import type { Trial } from '../common/agent.js';
import { exposedPaths } from '../common/readable.js';
import type { CodexOptions } from './options.js';

export function createPermissions(
  sandbox: CodexOptions['sandbox'],
  readable: string[],
  baseDirectory: string,
) {
  if (sandbox === 'danger-full-access') return { name: ':danger-full-access', tablesFor: () => [] };
  const access = sandbox === 'read-only' ? 'read' : 'write';
  return {
    name: 'evalmesh',
    tablesFor({ home, temporary, work }: Trial) {
      const rules = new Map([
        ...[':minimal', ...readable, home].map((path) => [path, 'read'] as const),
        ...exposedPaths(baseDirectory, readable).map((path) => [path, 'deny'] as const),
        ...[temporary, work].map((path) => [path, access] as const),
      ]);
      const table = Array.from(rules, (rule) => rule.map((text) => JSON.stringify(text)).join('='));
      return [`permissions.evalmesh.filesystem={${table.join(',')}}`];
    },
  };
}

/**
 * Where its sandbox cannot start, Codex answers without its tools and says nothing, which would only score
 * low.
 */
export async function trySandbox(
  trial: Trial,
  executablePath: string,
  { name, tablesFor }: ReturnType<typeof createPermissions>,
): Promise<Reply> {
  const config = [`default_permissions="${name}"`, ...tablesFor(trial)].map((line) => `--config=${line}`);
  const { outcome, message, stderr } = await trial.run({
    executablePath,
    arguments: ['sandbox', ...config, '--', '/bin/sh', '-c', ':'],
    environment: {},
    timeoutMs: 60_000,
  });
  return outcome === 'completed' ? {} : { failure: { code: outcome, message: stderr.trim() || message } };
}
