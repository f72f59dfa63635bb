// One nats-server for a data directory, shared by every command that uses it and gone with the last.
//
// Each start has a numbered folder that holds a named pipe, `lease`. The server holds its reading end and
// every command a writing end, and the kernel closes those however a process dies. So the pipe has a reader
// exactly while the server lives, and its reader sees the end exactly when no command is left.
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { EvalmeshError } from '../../schemas/errors.js';
import { type ProvideOptions, provideNatsServer } from './server-binary.js';
import { unless } from './unless.js';

const { O_RDONLY, O_WRONLY, O_NONBLOCK } = fs.constants;
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 10_000;
const POLL_MS = 2;

// A command that arrives writes a line and then looks for `stopping`; the watcher writes `stopping` and
// then looks for a line. Whichever is first, no command is left holding a server that is about to stop.
// `true` and not `:`, which would end the watcher if the folder had been deleted.
const WATCHER = `exec 3<&0
"$@" <&3 & server=$!
{ while read -r _ || { true >stopping; read -r _ && rm stopping; }; do :; done; kill $server; } <&3 &
wait $server; kill $! 2>/dev/null; wait; rm -f lease`;

export interface LocalServer {
  url: string;
  token: string;
  /** If no other command is using the server, resolves once it has stopped. */
  release(): Promise<void>;
}

/**
 * Joins the server that keeps its streams in `directory`, which must exist, and starts it if none is running.
 */
export async function acquireLocalServer(directory: string, options?: ProvideOptions): Promise<LocalServer> {
  if (process.platform === 'win32') {
    throw new EvalmeshError('STORE_UNAVAILABLE', 'a data directory needs Linux, macOS or WSL; use a server');
  }
  const root = resolve(directory);
  const deadline = performance.now() + START_TIMEOUT_MS;
  while (performance.now() < deadline) {
    const latest = startNumbers(root).at(-1) ?? 0;
    const running = openPipe(startFolder(root, latest), O_WRONLY);
    const folder = startFolder(root, running === undefined ? latest + 1 : latest);
    const lease = running ?? start(root, latest + 1, await provideNatsServer(options));
    if (lease !== undefined) {
      const server = await awaitReady(folder, lease, deadline);
      if (server) return server;
      fs.closeSync(lease);
      if (running === undefined) throw failedToStart(folder);
    }
    await sleep(POLL_MS * 5);
  }
  throw failedToStart(startFolder(root, startNumbers(root).at(-1) ?? 0));
}

/** Returns a lease, or `undefined` if another command took this start's number first. */
function start(root: string, number: number, command: string): number | undefined {
  const draft = fs.mkdtempSync(join(root, 'draft-'));
  const token = randomBytes(24).toString('hex');
  fs.writeFileSync(join(draft, 'token'), token, { mode: 0o600 });
  // Left to itself, NATS stops at a share of what is free today. The store watches the disk instead.
  const { blocks, bsize } = fs.statfsSync(root);
  const jetstream = `sync_interval: always, max_file_store: ${Math.min(blocks * bsize || Infinity, Number.MAX_SAFE_INTEGER)}`;
  const config = `listen: "127.0.0.1:-1"\nauthorization { token: "${token}", timeout: 30 }\njetstream { ${jetstream} }\n`;
  fs.writeFileSync(join(draft, 'nats.conf'), config, { mode: 0o600 });
  execFileSync('mkfifo', ['lease'], { cwd: draft });
  const reader = fs.openSync(join(draft, 'lease'), O_RDONLY | O_NONBLOCK);
  const log = fs.openSync(join(draft, 'log'), 'a');
  const folder = startFolder(root, number);
  try {
    // Renaming onto a folder that has files fails, so one command wins each number.
    unless(['ENOTEMPTY', 'EEXIST'], () => fs.renameSync(draft, folder));
    const numbers = startNumbers(root);
    if (fs.existsSync(draft) || numbers.at(-1) !== number) return undefined;
    const lease = fs.openSync(join(folder, 'lease'), O_WRONLY | O_NONBLOCK);
    const server = [command, '--config', 'nats.conf', '--store_dir', root, '--ports_file_dir', '.'];
    // In its own session, Ctrl-C does not reach it while the command records that it was cancelled.
    spawn('sh', ['-c', WATCHER, 'evalmesh-nats', ...server], {
      cwd: folder,
      detached: true,
      stdio: [reader, log, log],
    }).unref();
    for (const old of numbers.slice(0, -1))
      fs.rmSync(startFolder(root, old), { recursive: true, force: true });
    return lease;
  } finally {
    fs.closeSync(reader);
    fs.closeSync(log);
    fs.rmSync(draft, { recursive: true, force: true });
  }
}

/** Gives `undefined` if the server is stopping or has died. */
async function awaitReady(folder: string, lease: number, deadline: number): Promise<LocalServer | undefined> {
  while (performance.now() < deadline && unless(['EPIPE'], () => fs.writeSync(lease, '\n'))) {
    const files = unless(['ENOENT'], () => fs.readdirSync(folder));
    if (!files || files.includes('stopping')) break;
    const read = (name: string) => fs.readFileSync(join(folder, name), 'utf8');
    const ports = files.find((name) => name.endsWith('.ports'));
    const url = ports && read(ports).match(/"(nats:[^"]+)"/)?.[1];
    if (url) return { url, token: read('token'), release: () => release(folder, lease) };
    await sleep(POLL_MS);
  }
  return undefined;
}

async function release(folder: string, lease: number): Promise<void> {
  fs.closeSync(lease);
  const isRunning = () => probe(folder, O_WRONLY, () => true);
  const isUnused = () =>
    probe(
      folder,
      O_RDONLY,
      (pipe) => unless(['EAGAIN'], () => fs.readSync(pipe, Buffer.alloc(1))) !== undefined,
    );
  const deadline = performance.now() + STOP_TIMEOUT_MS;
  while (isRunning() && isUnused() && performance.now() < deadline) await sleep(POLL_MS);
}

function probe(folder: string, mode: number, test: (pipe: number) => boolean): boolean {
  const pipe = openPipe(folder, mode);
  if (pipe === undefined) return false;
  try {
    return test(pipe);
  } finally {
    fs.closeSync(pipe);
  }
}

/** Opening for writing fails when the pipe has no reader. */
function openPipe(folder: string, mode: number): number | undefined {
  return unless(['ENOENT', 'ENXIO'], () => fs.openSync(join(folder, 'lease'), mode | O_NONBLOCK));
}

const startFolder = (root: string, number: number) => join(root, `start-${number}`);

function startNumbers(root: string): number[] {
  const numbers = fs.readdirSync(root).flatMap((name) => name.match(/^start-(\d+)$/)?.[1] ?? []);
  return numbers.map(Number).sort((a, b) => a - b);
}

function failedToStart(folder: string): EvalmeshError {
  const log = join(folder, 'log');
  const last = fs.readFileSync(log, 'utf8').trim().split('\n').at(-1);
  return new EvalmeshError('STORE_UNAVAILABLE', `nats-server did not start: ${last} (the rest is in ${log})`);
}
