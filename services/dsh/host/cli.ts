// The orchestrator runs as evalmesh's own command, in a process apart from dsh.
import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { execa } from 'execa';
import { serve } from '../../sdk/serve.js';

const TOKEN_VARIABLE = 'EVALMESH_DSH_TOKEN';

/** Behind a token, since whoever can call these services acts as this user. `env` gives it to the command. */
export async function serveToCli(services: Parameters<typeof serve>[0]) {
  const token = randomBytes(32).toString('base64url');
  const { url, close } = await serve(services, { port: 0, quiet: true, token });
  return { url, tokenRef: `env:${TOKEN_VARIABLE}`, env: { [TOKEN_VARIABLE]: token }, close: () => close(0) };
}

/** Aborting stops it as Ctrl-C would, so that a run keeps what it has recorded. */
export function startCli(
  words: string[],
  cwd: string,
  cancelSignal: AbortSignal,
  env?: Record<string, string>,
) {
  return execa(process.execPath, [createRequire(import.meta.url).resolve('#entry/evalmesh'), ...words], {
    cwd,
    env,
    cancelSignal,
    forceKillAfterDelay: 30_000,
    ipc: true,
    stdin: 'ignore',
    reject: false,
  });
}
