// What the registry is handed.
import type { AccessData, AccessKind } from '../schemas/access-event.js';
import type { Address } from './address.js';
import type { Served } from './entry.js';

/** Asks an address what it serves, and refuses one where nothing answers as a service. */
export type Prober = (address: Address) => Promise<Served[]>;

export interface Storage {
  bucket<T>(name: string, tenant: string): Bucket<T>;
  /** The tenant's access journal. `append` resolves once the event is durable. */
  access(tenant: string): {
    append<Kind extends AccessKind>(actor: string, kind: Kind, data: AccessData<Kind>): Promise<void>;
  };
}

interface Bucket<T> {
  get(key: readonly string[]): Promise<{ value: T; revision: number } | undefined>;
  list(): Promise<{ value: T }[]>;
  /** Gives the new revision, or nothing if the key is no longer at `revision`. An absent key is at 0. */
  update(key: readonly string[], value: T, revision: number): Promise<number | undefined>;
}
