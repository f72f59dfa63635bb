// A service that is the user's own program.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { onExit } from 'signal-exit';
import { refuse } from '../../../../schemas/errors.js';
import { ProcessTree } from '../../../../services/resources/process-tree.js';
import { quote } from '../command-line.js';
import { pythonPackagePath } from '../run/examples.js';
import type { Program } from './entries.js';
import { type TracebackLine, Tracebacks } from './traceback.js';

const GRACE_MS = 2000;
const POLL_MS = 10;
const KEPT_OUTPUT_CHARS = 4000;

/**
 * Resolves to its URL once it listens.
 * `onSpawn` comes first, so that a program can be stopped while it starts.
 */
export async function startProgram(
  { start, env, startTimeoutMs = 60_000 }: Program,
  onSpawn: (pid: number, stop: () => Promise<void>) => void,
  onTraceback: (line: TracebackLine) => void,
): Promise<string> {
  const port = await findFreePort();
  const [command = '', ...words] = start.map((word) => word.replace(/\$PORT\b|\$\{PORT\}/g, String(port)));
  if (!command.trim()) refuse(['start', 0], 'is empty; name a program');
  const child = spawn(command, words, {
    env: { ...process.env, ...env, PORT: String(port) },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  if (child.pid === undefined) {
    const [{ code }] = await once(child, 'error');
    refuse(
      ['start'],
      code === 'EACCES'
        ? `${command} is not executable; run chmod +x on it, or put its interpreter first`
        : `${command} was not found (${code}); install it, or give its path from this file, such as ./${command}`,
    );
  }

  const tree = new ProcessTree(child.pid);
  const forgetAtExit = onExit(() => tree.signal('SIGKILL'));
  let output = '';
  const tracebacks = new Tracebacks(onTraceback);
  for (const stream of [child.stdout, child.stderr]) {
    const read = tracebacks.createReader();
    let unfinished = '';
    stream.setEncoding('utf8').on('data', (text) => {
      output = (output + text).slice(-KEPT_OUTPUT_CHARS);
      const lines = (unfinished + text).split(/\r?\n/);
      unfinished = lines.pop()?.slice(0, KEPT_OUTPUT_CHARS) ?? '';
      for (const line of lines) read(line);
    });
  }
  const report = (what: string) => `${command} ${what}${output && `. Its last output:\n${output.trimEnd()}`}`;

  let state: 'starting' | 'serving' | 'stopping' = 'starting';
  let ending: string | undefined;
  const closed = once(child, 'close');
  const ended = once(child, 'exit').then(async ([code, signal]) => {
    tree.signal('SIGKILL');
    forgetAtExit();
    // Its last words may still be in the pipe, which a process that left its group can hold open.
    await Promise.race([closed, sleep(GRACE_MS)]);
    ending = signal ? `was killed by ${signal}` : `exited with code ${code}`;
    if (state === 'serving') console.error(report(`(the service on port ${port}) ${ending}`));
  });
  onSpawn(child.pid, async () => {
    state = 'stopping';
    if (ending) return;
    tree.signal('SIGTERM');
    await Promise.race([ended, sleep(GRACE_MS)]);
    tree.signal('SIGKILL');
    await ended;
  });

  for (
    const deadline = performance.now() + startTimeoutMs;
    performance.now() < deadline;
    await sleep(POLL_MS)
  ) {
    if (ending) refuse(['start'], report(`${ending} before it listened on $PORT`) + fixFor(output));
    const url = await probe(port);
    if (!url) continue;
    if (state === 'starting') state = 'serving';
    return url;
  }
  const fix = 'have it listen on the port in that variable, or raise startTimeoutMs';
  refuse(['start'], report(`did not listen on $PORT within ${startTimeoutMs} ms; ${fix}`));
}

/** Python's own message would lead to installing a stranger's package of that name. */
function fixFor(output: string): string {
  return output.includes("No module named 'evalmesh'")
    ? `\nActivate the project's virtual environment, or install the package from its folder: pip install ${quote(pythonPackagePath())}`
    : '';
}

async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A program that binds "localhost" may get either family's loopback. */
async function probe(port: number): Promise<string | undefined> {
  const socket = connect({ host: 'localhost', port, autoSelectFamily: true });
  try {
    await once(socket, 'connect');
    return `http://${socket.remoteFamily === 'IPv6' ? '[::1]' : '127.0.0.1'}:${port}`;
  } catch {
    return undefined;
  } finally {
    socket.destroy();
  }
}
