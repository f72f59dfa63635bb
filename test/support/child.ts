import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** A program that a test can kill, pause and start again. It ends with the test. */
export class Child {
  /** What it has printed since it last started. */
  output = '';
  /** Its exit code, or the signal that ended it. */
  ended: Promise<number | string>;
  private process: ChildProcess;

  constructor(
    private readonly command: string[],
    private readonly ready: RegExp,
    private readonly env = {},
  ) {
    onTestFinished(() => this.end('SIGKILL'));
  }

  start(): Promise<this> {
    const [file, ...args] = this.command;
    this.output = '';
    this.process = spawn(file, args, { env: { ...process.env, ...this.env } });
    this.ended = once(this.process, 'close').then(([code, signal]) => code ?? signal);
    return new Promise((resolve, reject) => {
      const listen = (text) => {
        this.output += text;
        if (this.ready.test(this.output)) resolve(this);
      };
      this.process.stdout.on('data', listen);
      this.process.stderr.on('data', listen);
      this.ended.then((end) => reject(new Error(`${file} ended (${end}):\n${this.output}`)), reject);
    });
  }

  signal(name: NodeJS.Signals): void {
    this.process?.kill(name);
  }

  end(signal: NodeJS.Signals): Promise<number | string> {
    this.signal(signal);
    return this.ended;
  }
}

/** Below the range that the system hands out, so that no outgoing connection takes one during a restart. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = [];
  while (servers.length < count) {
    const server = createServer().listen(10_000 + Math.floor(Math.random() * 20_000), '127.0.0.1');
    await once(server, 'listening').then(
      () => servers.push(server),
      () => {},
    );
  }
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
