import { CallError } from './call-error.js';
import type { Connection } from './connection.js';

/** One kind of service at one address, shared by all runs. It does nothing while nobody calls it. */
export class Endpoint {
  /** Calls in flight, and sessions open. */
  calls = 0;
  sessions = 0;
  /** Counts the identities seen here, so that a swap is known even after it was swapped back. */
  revision = 0;
  /** Of the latest check. */
  digest?: string;
  error?: CallError;
  checkedAt = Number.NEGATIVE_INFINITY;
  /** Archives on their way here, by digest. */
  readonly uploads = new Map<string, Promise<unknown>>();

  readonly #open: () => Promise<Connection>;
  #connection?: Connection;
  #checking?: Promise<Connection>;
  #isClosed = false;

  constructor(
    readonly url: string,
    open: () => Promise<Connection>,
  ) {
    this.#open = open;
  }

  /** Absent until the first check, and after a lost or refused connection. */
  get connection(): Connection | undefined {
    return this.#connection?.isUsable ? this.#connection : undefined;
  }

  /** Asks who answers here, or joins a check under way. Rejects with a `CallError`. */
  check(): Promise<Connection> {
    this.#checking ??= this.#check().finally(() => {
      this.#checking = undefined;
      this.checkedAt = performance.now();
    });
    return this.#checking;
  }

  /** A check that starts no earlier than now. */
  async checkAfresh(): Promise<Connection> {
    await this.#checking?.catch(() => {});
    return this.check();
  }

  checkIfOlder(ageMs: number): void {
    if (!this.#checking && performance.now() - this.checkedAt > ageMs) this.check().catch(() => {});
  }

  close(): void {
    this.#isClosed = true;
    this.#connection?.close();
  }

  async #check(): Promise<Connection> {
    try {
      const connection = (await this.#reuse()) ?? (await this.#reopen());
      if (connection.digest !== this.digest) this.revision++;
      this.digest = connection.digest;
      this.error = undefined;
      return connection;
    } catch (error) {
      this.#connection?.retire();
      this.error = error as CallError;
      throw error;
    }
  }

  async #reuse(): Promise<Connection | undefined> {
    const current = this.connection;
    const isUnchanged = await current?.isUnchanged().catch((error: CallError) => {
      if (error.code === 'timeout') throw error;
    });
    if (isUnchanged === false) this.revision++;
    return isUnchanged ? current : undefined;
  }

  async #reopen(): Promise<Connection> {
    this.#connection?.retire();
    if (!this.#isClosed) this.#connection = await this.#open();
    if (this.#connection && !this.#isClosed) return this.#connection;
    this.#connection?.close();
    throw new CallError('unavailable', 'the orchestrator is shutting down');
  }
}
