import { Agent, type ClientRequestArgs } from 'node:http';
import { connect, type NetConnectOpts, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';

const STALL_MS = 2;
const MAX_STALL_MS = 100;
const GIVE_UP_MS = 30_000;

/**
 * Python's standard server queues five connections. Past that the kernel drops our handshake, and
 * repeats it after 1 s, 3 s, 7 s and so on. On loopback a handshake ends at once unless it was dropped,
 * so a stalled one is given up, having sent nothing, and waits its turn to try again.
 */
export class LoopbackAgent extends Agent {
  #queue: Promise<unknown> = Promise.resolve();
  #waiting = 0;
  #isDestroyed = false;

  override createConnection(
    options: ClientRequestArgs,
    done?: (error: Error | null, socket: Duplex) => void,
  ) {
    this.#connect(options as NetConnectOpts).then(
      (socket) => done?.(null, socket),
      done as (error: Error) => void,
    );
    return undefined;
  }

  override destroy(): void {
    this.#isDestroyed = true;
    super.destroy();
  }

  async #connect(options: NetConnectOpts): Promise<Socket> {
    const socket = this.#waiting === 0 && (await dial(options, STALL_MS));
    if (socket) return socket;
    const deadline = performance.now() + GIVE_UP_MS;
    this.#waiting++;
    const turn = this.#queue.then(() => this.#redial(options, deadline)).finally(() => this.#waiting--);
    this.#queue = turn.catch(() => {});
    return turn;
  }

  async #redial(options: NetConnectOpts, deadline: number): Promise<Socket> {
    for (let stallMs = STALL_MS; !this.#isDestroyed && performance.now() < deadline; stallMs *= 1.5) {
      const socket = await dial(options, Math.min(stallMs, MAX_STALL_MS));
      if (socket) return socket;
    }
    throw new Error('it accepts no more connections');
  }
}

/** Resolves to nothing if the handshake stalls. */
function dial(options: NetConnectOpts, stallMs: number): Promise<Socket | undefined> {
  return new Promise((resolve, reject) => {
    const socket = connect(options, () => resolve(socket)).once('error', reject);
    const giveUp = () => {
      if (!socket.connecting) return;
      socket.destroy();
      resolve(undefined);
    };
    // Timers run before I/O, so a busy process must first look whether the handshake has ended.
    setTimeout(() => setImmediate(giveUp), stallMs);
  });
}
