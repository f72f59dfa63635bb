import type { Address } from '../../../registry/address.js';
import type { Entry } from '../../../registry/entry.js';
import { compilePolicy, type Objection, type Policy } from '../../../registry/policy.js';
import type { Storage } from '../../../registry/ports.js';
import { HOW_TO_REGISTER, Registry } from '../../../registry/registry.js';
import { identityDigest, type ServiceKind, serviceKey } from '../../../schemas/service.js';
import { CallError } from '../call-error.js';
import type { Connection } from '../connection.js';
import { describe } from '../describe.js';
import type { Endpoint } from '../endpoint.js';
import type { AttachedServices } from './attached.js';
import { Pool } from './pool.js';
import {
  createRunServices,
  type LoadOptions,
  type RunServices,
  type ServiceDirectory,
} from './run-services.js';

export interface EndpointHealth {
  url: string;
  status: 'healthy' | 'unreachable' | 'mismatched';
  protocol?: Connection['protocol'];
  problem?: string;
}

/** How soon a run notices that a service's endpoints have changed. */
const REFRESH_MS = 1000;

/** The registry, with this process's connections to the endpoints that it lists. */
export class ConnectedRegistry extends Registry implements ServiceDirectory {
  readonly #pool: Pool;
  readonly #attached?: AttachedServices;

  /**
   * On a laptop, `setting` is the services that the user attached. They come before the stored ones,
   * and no allow-list applies, since the user is the operator.
   */
  constructor(storage: Storage, setting: Policy | AttachedServices = {}) {
    const objectTo: Objection = 'entries' in setting ? () => undefined : compilePolicy(setting);
    super(storage, describe, objectTo);
    this.#attached = 'entries' in setting ? setting : undefined;
    // The policy may be narrower than it was when an endpoint was registered.
    this.#pool = new Pool((tenant, address) => {
      const objection = objectTo(tenant, address);
      if (objection) throw new CallError('endpoint-not-allowed', objection);
    });
  }

  checkHealth(tenant: string, { kinds: [kind = 'executor'], descriptor, endpoints }: Entry) {
    const check = async (address: Address): Promise<EndpointHealth> => {
      const { url } = address;
      try {
        const {
          digest,
          protocol,
          descriptor: found,
        } = await this.#pool.get(tenant, kind, address).checkAfresh();
        if (digest === identityDigest(descriptor)) return { url, status: 'healthy', protocol };
        const what =
          serviceKey(found) === serviceKey(descriptor)
            ? 'this version with other content'
            : serviceKey(found);
        return { url, status: 'mismatched', protocol, problem: `it serves ${what}` };
      } catch (error) {
        return { url, status: 'unreachable', problem: (error as CallError).message };
      }
    };
    return Promise.all(endpoints.map(check));
  }

  async load(tenant: string, options?: LoadOptions): Promise<RunServices> {
    const attached = this.#attached;
    const entries = [...(attached?.entries ?? []), ...(await this.list(tenant))];
    const follow = (entry: Entry, kind: ServiceKind) =>
      attached?.entries.includes(entry) ? attached.follow(entry, kind) : this.#follow(tenant, entry, kind);
    return createRunServices({ entries, follow, advice: attached?.advice ?? HOW_TO_REGISTER }, options);
  }

  async close(): Promise<void> {
    this.#pool.close();
    await this.#attached?.close();
  }

  /** Reads the entry again only while it is being called, and never makes a call wait for that. */
  #follow(tenant: string, entry: Entry, kind: ServiceKind): () => readonly Endpoint[] {
    const endpointsOf = ({ endpoints }: Entry) =>
      endpoints.map((address) => this.#pool.get(tenant, kind, address));
    let endpoints = endpointsOf(entry);
    let dueAt = performance.now() + REFRESH_MS;
    const refresh = async () => {
      dueAt = Number.POSITIVE_INFINITY;
      // During an outage the endpoints stay as they were.
      const stored = await this.find(tenant, entry.descriptor).catch(() => undefined);
      if (stored) endpoints = endpointsOf(stored);
      dueAt = performance.now() + REFRESH_MS;
    };
    return () => {
      if (performance.now() > dueAt) void refresh();
      return endpoints;
    };
  }
}
