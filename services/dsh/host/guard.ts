// Keeps the measured agents from the gold answers. dsh's sandbox limits only writing, and its process, which
// is the user's, cannot be confined as a whole.
import { existsSync, realpathSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { findLauncher } from '../../command/launcher.js';
import { textAt } from '../../common/model.js';
import { type Setting, WITHHELD_TOOLS } from './agents.js';
import type { ToolExecution } from './api.js';

const holds = (directory: string, path: string) => join(path, sep).startsWith(join(directory, sep));
const realPath = (path: string) => (existsSync(path) ? realpathSync(path) : path);

/** It acts on the agents in `sessions` alone. */
export function createGuard({ host, caller }: Setting, sessions: Set<string>) {
  const sandbox = host.get('sandbox');
  const mode = host.get('sandboxPolicy')?.resolve({ session: caller.session }).mode;
  const launcher =
    !sandbox || !mode || mode === 'danger-full-access'
      ? { obstacle: 'this session runs them without a sandbox' }
      : process.platform === 'linux'
        ? findLauncher({ confines: true })
        : { obstacle: 'this is not Linux' };
  const undos: (() => void)[] = [];
  let raise = () => {};
  const isUp = new Promise<void>((resolve) => (raise = resolve));

  /** The file tools run in dsh's own process, and `grep` reads all that lies below its path. */
  function check({ name, arguments: input, agent }: ToolExecution, gold: string[]): string | undefined {
    if (!agent || !sessions.has(agent.id)) return undefined;
    if (WITHHELD_TOOLS.includes(name)) return `${name} is not available here`;
    const written = textAt(input, '/file_path') ?? textAt(input, '/path');
    if (written === undefined) return undefined;
    const path = realPath(resolve(agent.session.header.cwd ?? '.', written));
    const isHidden = gold.some((hidden) => holds(hidden, path) || (name === 'grep' && holds(path, hidden)));
    return isHidden ? `${written}: permission denied` : undefined;
  }

  return {
    /** Why shell commands are not confined, if they are not. */
    obstacle: 'obstacle' in launcher ? launcher.obstacle : undefined,
    /** Settles once `hide` has been called. */
    isUp,
    hide(ofProject: string[]): void {
      // The judges' logs quote rubrics and answers, and dsh tells each shell where the logs are.
      const logs = host.get('sessionPersistence')?.root;
      const gold = logs ? [...ofProject, realPath(logs)] : ofProject;
      raise();
      undos.push(host.tools.guard((call) => check(call, gold)));
      if (!sandbox || 'obstacle' in launcher) return;
      // dsh has no hook on a command line, but each one passes through this method.
      const { confine } = Object.getPrototypeOf(sandbox) as typeof sandbox;
      sandbox.confine = function (argv, policy) {
        if (!sessions.has(policy.sessionId ?? '')) return confine.call(this, argv, policy);
        const launch = launcher(
          { executablePath: '/usr/bin/env', arguments: [...argv] },
          { readable: [], hidden: gold },
        );
        return confine.call(this, [launch.executablePath, ...launch.arguments], policy);
      };
      undos.push(() => (sandbox.confine = confine));
    },
    lift(): void {
      for (const undo of undos) undo();
    },
  };
}
