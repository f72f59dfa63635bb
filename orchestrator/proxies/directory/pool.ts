import type { Address } from '../../../registry/address.js';
import { canonicalJson } from '../../../schemas/json.js';
import type { ServiceKind } from '../../../schemas/service.js';
import { Connection } from '../connection.js';
import { Endpoint } from '../endpoint.js';

const IDLE_MS = 600_000;

/** The endpoints of one process, so that its runs share connections and see each other's load. */
export class Pool {
  readonly #endpoints = new Map<string, Endpoint>();
  /** The endpoints that may have a connection, and whether each was wanted since the last sweep. */
  readonly #wanted = new Map<Endpoint, boolean>();
  readonly #admit?: (tenant: string, address: Address) => void;
  readonly #sweeper = setInterval(() => this.sweep(), IDLE_MS).unref();

  /** `admit` runs before every connection, and throws a `CallError` to prevent it. */
  constructor(admit?: (tenant: string, address: Address) => void) {
    this.#admit = admit;
  }

  get(tenant: string, kind: ServiceKind, address: Address): Endpoint {
    const key = canonicalJson([tenant, kind, address]);
    const open = async () => {
      this.#admit?.(tenant, address);
      this.#wanted.set(endpoint, true);
      return Connection.open(address, kind);
    };
    const endpoint = this.#endpoints.get(key) ?? new Endpoint(address.url, open);
    this.#endpoints.set(key, endpoint);
    this.#wanted.set(endpoint, true);
    return endpoint;
  }

  /**
   * Drops what has been idle since the last sweep. A run that still holds it connects again when it calls.
   */
  sweep(): void {
    for (const [endpoint, wasWanted] of this.#wanted) {
      if (wasWanted || endpoint.calls + endpoint.sessions > 0) this.#wanted.set(endpoint, false);
      else {
        this.#wanted.delete(endpoint);
        endpoint.connection?.retire();
      }
    }
    for (const [key, endpoint] of this.#endpoints)
      if (!this.#wanted.has(endpoint)) this.#endpoints.delete(key);
  }

  close(): void {
    clearInterval(this.#sweeper);
    for (const endpoint of this.#wanted.keys()) endpoint.close();
  }
}
