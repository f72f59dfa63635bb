import { CallError } from '../orchestrator/proxies/call-error.js';
import type { Connection } from '../orchestrator/proxies/connection.js';
import { describe } from '../orchestrator/proxies/describe.js';
import type { AttachedServices } from '../orchestrator/proxies/directory/attached.js';
import { Pool } from '../orchestrator/proxies/directory/pool.js';
import {
  createRunServices,
  findEntry,
  type LoadOptions,
  type RunServices,
  type ServiceDirectory,
} from '../orchestrator/proxies/directory/run-services.js';
import type { Endpoint } from '../orchestrator/proxies/endpoint.js';
import type { Bucket } from '../orchestrator/store/bucket.js';
import type { Store } from '../orchestrator/store/store.js';
import type { Caller } from '../schemas/access-event.js';
import { refuse } from '../schemas/errors.js';
import { canonicalJson, digestBytes } from '../schemas/json.js';
import { identityDigest, type ServiceKind, type ServiceRef, serviceKey } from '../schemas/service.js';
import { type Address, parseAddress, parseUrl } from './address.js';
import { type Entry, mergeEntry, toEntries } from './entry.js';
import { compilePolicy, type Objection, type Policy } from './policy.js';

export interface EndpointHealth {
  url: string;
  status: 'healthy' | 'unreachable' | 'mismatched';
  protocol?: Connection['protocol'];
  problem?: string;
}

/** How soon a run notices that a service's endpoints have changed. */
const REFRESH_MS = 1000;
const MAX_ENTRY_BYTES = 512 * 1024;
const ADVICE = 'register it with "evalmesh registry add URL"';

/** Each tenant's services by `registryId@version`, in JetStream. Every change is journalled first. */
export class Registry implements ServiceDirectory {
  readonly #store: Store;
  readonly #objection: Objection;
  readonly #pool: Pool;
  readonly #attached?: AttachedServices;

  /**
   * On a laptop, `setting` is the services that the user attached. They come before the stored ones,
   * and no allow-list applies, since the user is the operator.
   */
  constructor(store: Store, setting: Policy | AttachedServices = {}) {
    this.#store = store;
    this.#attached = 'entries' in setting ? setting : undefined;
    this.#objection = 'entries' in setting ? () => undefined : compilePolicy(setting);
    // The policy may be narrower than it was when an endpoint was registered.
    this.#pool = new Pool((tenant, address) => {
      const objection = this.#objection(tenant, address);
      if (objection) throw new CallError('endpoint-not-allowed', objection);
    });
  }

  /** Adds an endpoint to each version that it says it serves. */
  async register({ tenant, actor }: Caller, given: string | Address): Promise<Entry[]> {
    const address = parseAddress(given);
    const objection = this.#objection(tenant, address);
    if (objection) refuse([], `${address.url}: ${objection}`, 'endpoint-not-allowed');
    const found = toEntries(address, await describe(address));
    // Nothing is added if any of them is refused.
    for (const entry of found) {
      const known = await this.#bucket(tenant).get(keyOf(entry.descriptor));
      if (Buffer.byteLength(canonicalJson(mergeEntry(known?.value, entry))) > MAX_ENTRY_BYTES)
        refuse(
          [],
          `the description of ${serviceKey(entry.descriptor)} is over 512 KiB; shorten its facets or schemas`,
        );
    }
    const add = (entry: Entry) => {
      const { registryId, version } = entry.descriptor;
      const digests = {
        descriptorDigest: identityDigest(entry.descriptor),
        endpointDigest: digestBytes(address.url),
      };
      return this.#change(
        tenant,
        entry.descriptor,
        (known) => mergeEntry(known, entry),
        () =>
          this.#store.access(tenant).append(actor, 'service.registered', { registryId, version, ...digests }),
      );
    };
    return Promise.all(found.map(add));
  }

  async removeEndpoint(
    { tenant, actor }: Caller,
    { registryId, version }: ServiceRef,
    given: string,
  ): Promise<Entry> {
    const url = parseUrl(given);
    const entry = await this.get(tenant, { registryId, version });
    const data = { registryId, version, endpointDigest: digestBytes(url) };
    return this.#change(
      tenant,
      entry.descriptor,
      (known = entry) => ({ ...known, endpoints: known.endpoints.filter((other) => other.url !== url) }),
      () => this.#store.access(tenant).append(actor, 'service.endpoint-removed', data),
    );
  }

  /** The entry stays, so that the version can never come to mean something else. */
  async retire({ tenant, actor }: Caller, { registryId, version }: ServiceRef): Promise<Entry> {
    const entry = await this.get(tenant, { registryId, version });
    return this.#change(
      tenant,
      entry.descriptor,
      (known = entry) => ({ retireTime: new Date().toISOString(), ...known }),
      () => this.#store.access(tenant).append(actor, 'service.retired', { registryId, version }),
    );
  }

  /** Ordered by id, then by version. */
  async list(tenant: string): Promise<Entry[]> {
    const entries = (await this.#bucket(tenant).list()).map(({ value }) => value);
    return entries.sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
  }

  async get(tenant: string, ref: ServiceRef): Promise<Entry> {
    const stored = await this.#bucket(tenant).get(keyOf(ref));
    return stored?.value ?? findEntry(await this.list(tenant), ref, ADVICE);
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
    return createRunServices({ entries, follow, advice: attached?.advice ?? ADVICE }, options);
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
      const stored = await this.#bucket(tenant)
        .get(keyOf(entry.descriptor))
        .catch(() => undefined);
      if (stored) endpoints = endpointsOf(stored.value);
      dueAt = performance.now() + REFRESH_MS;
    };
    return () => {
      if (performance.now() > dueAt) void refresh();
      return endpoints;
    };
  }

  /** Compare-and-set, so that replicas cannot give one version two meanings. */
  async #change(
    tenant: string,
    ref: ServiceRef,
    edit: (known?: Entry) => Entry,
    journal: () => Promise<void>,
  ) {
    const bucket = this.#bucket(tenant);
    for (let isJournalled = false; ; isJournalled = true) {
      const stored = await bucket.get(keyOf(ref));
      const entry = edit(stored?.value);
      if (stored && canonicalJson(entry) === canonicalJson(stored.value)) return entry;
      if (!isJournalled) await journal();
      if ((await bucket.update(keyOf(ref), entry, stored?.revision ?? 0)) !== undefined) return entry;
    }
  }

  #bucket(tenant: string): Bucket<Entry> {
    return this.#store.bucket('registry', tenant);
  }
}

const keyOf = ({ registryId, version }: ServiceRef) => [registryId, version];

export const sortKey = ({ descriptor }: Entry): string => keyOf(descriptor).join('\0');
