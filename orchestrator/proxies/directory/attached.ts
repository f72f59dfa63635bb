import { type Address, parseAddress } from '../../../registry/address.js';
import { type Entry, mergeEntry, toEntries } from '../../../registry/entry.js';
import { serviceKey } from '../../../schemas/service.js';
import { describe } from '../describe.js';
import { Pool } from './pool.js';
import { createRunServices, type ServiceDirectory, type Source } from './run-services.js';

export interface Attachment extends Address {
  /** The fingerprint of the program that was started at this address. */
  program?: string;
}

export type AttachedServices = ServiceDirectory & Source;

/**
 * Services as they are now at these addresses. Nothing is stored, so an edited service needs no new
 * version. The addresses are the user's own, so no allow-list applies.
 */
export async function attachServices(addresses: readonly (string | Attachment)[]): Promise<AttachedServices> {
  const found = await Promise.all(
    addresses.map(async (given) => {
      const address = parseAddress(given);
      const programs = typeof given === 'object' && given.program ? [given.program] : [];
      return toEntries(address, await describe(address)).map((entry) => ({ ...entry, programs }));
    }),
  );
  const byKey = new Map<string, Entry>();
  for (const entry of found.flat()) {
    const key = serviceKey(entry.descriptor);
    const known = byKey.get(key);
    const programs = [...new Set([...(known?.programs ?? []), ...entry.programs])].sort();
    byKey.set(key, { ...mergeEntry(known, entry), programs });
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
