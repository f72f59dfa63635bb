// A real nats-server for a test, on a free loopback port and in a directory of its own.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { provideNatsServer } from '../../orchestrator/store/server-binary.js';
import type { MinimumVersion } from '../../orchestrator/store/server-version.js';
import { openStore, type Store } from '../../orchestrator/store/store.js';

export interface TestNats {
  url: string;
  keysDir: string;
  /** A new connection, as another replica would have. `stop` closes it. */
  openStore(options?: { outageMs?: number; keysDir?: string; url?: string }): Promise<Store>;
  /** SIGKILL. */
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts it again on the same port and files. */
  restart(): Promise<void>;
  /** Closes the stores, ends the server and removes its files. */
  stop(): Promise<void>;
}

export interface TestNatsOptions {
  /** Added to the server's JetStream block. */
  jetstream?: string;
  /** Added to its configuration. */
  config?: string;
  minimum?: MinimumVersion;
}

export async function startNats({
  jetstream = '',
  config = '',
  minimum,
}: TestNatsOptions = {}): Promise<TestNats> {
  const command = await provideNatsServer({ minimum });
  const directory = mkdtempSync(join(tmpdir(), 'evalmesh-nats-'));
  writeFileSync(
    join(directory, 'nats.conf'),
    `jetstream {\nsync_interval: always\n${jetstream}\n}\n${config}`,
  );
  const stores: Store[] = [];
  let server: ChildProcess;
  let port = '-1';

  const start = () =>
    new Promise<void>((resolve, reject) => {
      const args = ['-c', 'nats.conf', '-a', '127.0.0.1', '-p', port, '-sd', directory];
      server = spawn(command, args, { cwd: directory, stdio: ['ignore', 'ignore', 'pipe'] });
      let log = '';
      server.stderr?.on('data', (text) => {
        log += text;
        port = log.match(/client connections on 127\.0\.0\.1:(\d+)/)?.[1] ?? port;
        if (log.includes('Server is ready')) resolve();
      });
      server.once('error', reject).once('close', () => reject(new Error(`nats-server exited:\n${log}`)));
    });
  const killNow = () => server.kill('SIGKILL');
  const kill = async () => {
    if (server.exitCode === null && server.signalCode === null && killNow()) await once(server, 'exit');
  };
  process.once('exit', killNow);
  await start();

  const nats: TestNats = {
    url: `nats://127.0.0.1:${port}`,
    keysDir: join(directory, 'keys'),
    async openStore({ outageMs, keysDir = nats.keysDir, url = nats.url } = {}) {
      const store = await openStore({ nats: { servers: [url] }, keysDir, outageMs });
      stores.push(store);
      return store;
    },
    kill,
    restart: () => kill().then(start),
    async stop() {
      await Promise.all(stores.map((store) => store.close()));
      await kill();
      process.off('exit', killNow);
      rmSync(directory, { recursive: true, force: true });
    },
  };
  return nats;
}
