import type { Caller } from '../schemas/access-event.js';
import { refuse } from '../schemas/errors.js';
import { canonicalJson, digestBytes } from '../schemas/json.js';
import { identityDigest, type ServiceRef, serviceKey } from '../schemas/service.js';
import { type Address, parseAddress, parseUrl } from './address.js';
import { type Entry, mergeEntry, toEntries } from './entry.js';
import { findEntry } from './find-entry.js';
import type { Objection } from './policy.js';
import type { Prober, Storage } from './ports.js';

const MAX_ENTRY_BYTES = 512 * 1024;
export const HOW_TO_REGISTER = 'register it with "evalmesh registry add URL"';

/** Each tenant's services by `registryId@version`. Every change is journalled first. */
export class Registry {
  readonly #storage: Storage;
  readonly #probe: Prober;
  readonly #objection: Objection;

  constructor(storage: Storage, probe: Prober, objection: Objection) {
    this.#storage = storage;
    this.#probe = probe;
    this.#objection = objection;
  }

  /** Adds an endpoint to each version that it says it serves. */
  async register({ tenant, actor }: Caller, given: string | Address): Promise<Entry[]> {
    const address = parseAddress(given);
    const objection = this.#objection(tenant, address);
    if (objection) refuse([], `${address.url}: ${objection}`, 'endpoint-not-allowed');
    const found = toEntries(address, await this.#probe(address));
    // Nothing is added if any of them is refused.
    for (const entry of found) {
      const known = await this.find(tenant, entry.descriptor);
      if (Buffer.byteLength(canonicalJson(mergeEntry(known, entry))) > MAX_ENTRY_BYTES)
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
          this.#storage
            .access(tenant)
            .append(actor, 'service.registered', { registryId, version, ...digests }),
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
      () => this.#storage.access(tenant).append(actor, 'service.endpoint-removed', data),
    );
  }

  /** The entry stays, so that the version can never come to mean something else. */
  async retire({ tenant, actor }: Caller, { registryId, version }: ServiceRef): Promise<Entry> {
    const entry = await this.get(tenant, { registryId, version });
    return this.#change(
      tenant,
      entry.descriptor,
      (known = entry) => ({ retireTime: new Date().toISOString(), ...known }),
      () => this.#storage.access(tenant).append(actor, 'service.retired', { registryId, version }),
    );
  }

  /** Ordered by id, then by version. */
  async list(tenant: string): Promise<Entry[]> {
    const entries = (await this.#bucket(tenant).list()).map(({ value }) => value);
    return entries.sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
  }

  async get(tenant: string, ref: ServiceRef): Promise<Entry> {
    return (await this.find(tenant, ref)) ?? findEntry(await this.list(tenant), ref, HOW_TO_REGISTER);
  }

  async find(tenant: string, ref: ServiceRef): Promise<Entry | undefined> {
    return (await this.#bucket(tenant).get(keyOf(ref)))?.value;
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

  #bucket(tenant: string) {
    return this.#storage.bucket<Entry>('registry', tenant);
  }
}

const keyOf = ({ registryId, version }: ServiceRef) => [registryId, version];

export const sortKey = ({ descriptor }: Entry): string => keyOf(descriptor).join('\0');
