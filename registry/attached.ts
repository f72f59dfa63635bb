import { type Address, parseAddress } from '../orchestrator/proxies/address.js';
import { describe } from '../orchestrator/proxies/describe.js';
import { serviceKey } from '../schemas/service.js';
import { createRunServices, type ServiceDirectory, type Source } from './directory.js';
import { type Entry, mergeEntry, toEntries } from './entry.js';
import { Pool } from './pool.js';

export type AttachedServices = ServiceDirectory & Source;

/**
 * Services as they are now at these addresses. Nothing is stored, so an edited service needs no new
 * version. The addresses are the user's own, so no allow-list applies.
 */
export async function attachServices(addresses: readonly (string | Address)[]): Promise<AttachedServices> {
  const found = await Promise.all(
    addresses.map(parseAddress).map(async (address) => toEntries(address, await describe(address))),
  );
  const byKey = new Map<string, Entry>();
  for (const entry of found.flat()) {
    const key = serviceKey(entry.descriptor);
    byKey.set(key, mergeEntry(byKey.get(key), entry));
  }
  const entries = [...byKey.values()];
  const pool = new Pool();
  const source: Source = {
    entries,
    follow(entry, kind) {
      const endpoints = entry.endpoints.map((address) => pool.get('', kind, address));
      return () => endpoints;
    },
    advice: 'start it and pass its URL with --service, or list it in a --services file',
  };
  return {
    ...source,
    load: async (_tenant, options) => createRunServices(source, options),
    close: async () => pool.close(),
  };
}
