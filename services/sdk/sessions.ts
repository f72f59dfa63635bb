import { randomUUID } from 'node:crypto';
import type { ExecuteCall, ExecuteReply, Session } from '../../schemas/calls.js';

interface Entry {
  session: Session;
  /** The latest call, while it runs. */
  running?: ExecuteCall;
  usedAt: number;
}

/** An executor's open sessions. Each is closed exactly once, by its caller or for being abandoned. */
export class Sessions {
  readonly #entries = new Map<string, Entry>();
  readonly #closing = new Set<Promise<void>>();
  readonly #onError: (error: unknown) => void;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  get isEmpty(): boolean {
    return this.#entries.size + this.#closing.size === 0;
  }

  add(session: Session): string {
    const id = randomUUID();
    this.#entries.set(id, { session, usedAt: performance.now() });
    return id;
  }

  async execute(id: string, call: ExecuteCall): Promise<ExecuteReply> {
    const entry = this.#entries.get(id);
    if (!entry) return { failure: { code: 'session-lost', message: 'the service has no such session' } };
    entry.running = call;
    try {
      return await entry.session.execute(call);
    } finally {
      if (entry.running === call) entry.running = undefined;
      entry.usedAt = performance.now();
    }
  }

  /** Resolves to whether the session, if there was one, closed without an error. */
  async close(id: string): Promise<boolean> {
    const entry = this.#entries.get(id);
    if (!entry) return true;
    this.#entries.delete(id);
    const closing = (async () => entry.session.close())();
    this.#closing.add(closing);
    try {
      await closing;
      return true;
    } catch (error) {
      this.#onError(error);
      return false;
    } finally {
      this.#closing.delete(closing);
    }
  }

  /** Closes the sessions that nobody has used for `idleMs`. */
  reap(idleMs: number): void {
    const now = performance.now();
    for (const [id, entry] of this.#entries) {
      if (entry.running && !entry.running.signal.aborted) entry.usedAt = now;
      else if (now - entry.usedAt >= idleMs) void this.close(id);
    }
  }
}
