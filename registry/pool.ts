import type { Address } from '../orchestrator/proxies/address.js';
import { Connection } from '../orchestrator/proxies/connection.js';
import { Endpoint } from '../orchestrator/proxies/endpoint.js';
import { canonicalJson } from '../schemas/json.js';
import type { ServiceKind } from '../schemas/service.js';

/** The endpoints of one process, so that its runs share connections and see each other's load. */
export class Pool {
  readonly #endpoints = new Map<string, Endpoint>();
  readonly #admit?: (tenant: string, address: Address) => void;

  /** `admit` runs before every connection, and throws a `CallError` to prevent it. */
  constructor(admit?: (tenant: string, address: Address) => void) {
    this.#admit = admit;
  }

  get(tenant: string, kind: ServiceKind, address: Address): Endpoint {
    const key = canonicalJson([tenant, kind, address]);
    const open = async () => {
      this.#admit?.(tenant, address);
      return Connection.open(address, kind);
    };
    const endpoint = this.#endpoints.get(key) ?? new Endpoint(address.url, open);
    this.#endpoints.set(key, endpoint);
    return endpoint;
  }

  close(): void {
    for (const endpoint of this.#endpoints.values()) endpoint.close();
  }
}
