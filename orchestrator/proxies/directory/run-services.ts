import type { Entry } from '../../../registry/entry.js';
import type { ServicesByKind } from '../../../schemas/calls.js';
import { refuse } from '../../../schemas/errors.js';
import { type Descriptor, type ServiceKind, type ServiceRef, serviceKey } from '../../../schemas/service.js';
import { suggest } from '../../../schemas/validate.js';
import type { ResolveService } from '../../core/ports.js';
import { Balancer } from '../balancer.js';
import type { Endpoint } from '../endpoint.js';
import { createProxy, type ProxyOptions } from '../proxy.js';

export interface LoadOptions extends ProxyOptions {
  /** For a run that was accepted before a version was retired. */
  includeRetired?: boolean;
}

/** One run's view of its services. Connections and load are shared with every other run. */
export interface RunServices {
  resolve: ResolveService;
  /**
   * Call it before signing. Throws an `EvalmeshError` if the service, or by default any, is not what was sealed.
   */
  confirmIdentity(serviceKey?: string): Promise<void>;
}

/** Where runs find services: the registry, or a set attached by URL. */
export interface ServiceDirectory {
  /** Reads what the tenant has. It calls no service, so a stage that is reused needs none. */
  load(tenant: string, options?: LoadOptions): Promise<RunServices>;
  close(): Promise<void>;
}

export interface Source {
  entries: readonly Entry[];
  /** Gives the function that lists an entry's endpoints, as they are at each call. */
  follow(entry: Entry, kind: ServiceKind): () => readonly Endpoint[];
  /** What to do about a service that is not there. */
  advice: string;
}

export function createRunServices(source: Source, options: LoadOptions = {}): RunServices {
  const proxies = new Map<string, ServicesByKind[ServiceKind]>();
  const balancers: [key: string, Balancer][] = [];

  const resolve: ResolveService = (kind, ref, path) => {
    const key = JSON.stringify([kind, ref.registryId, ref.version]);
    if (!proxies.has(key)) {
      const entry = findEntry(source.entries, ref, source.advice, path);
      if (!entry.kinds.includes(kind))
        refuse(
          [...path, 'registryId'],
          `${serviceKey(ref)} is of the kind ${entry.kinds.join(', ')}, not ${kind}`,
        );
      if (entry.retireTime && !options.includeRetired)
        refuse([...path, 'version'], `${serviceKey(ref)} is retired; ${listVersions(source.entries, ref)}`);
      const balancer = new Balancer(entry.descriptor, source.follow(entry, kind));
      balancers.push([serviceKey(ref), balancer]);
      proxies.set(key, createProxy(kind, sealedDescriptor(entry), balancer, options));
    }
    return proxies.get(key) as ServicesByKind[typeof kind];
  };

  return {
    resolve,
    async confirmIdentity(wanted) {
      await Promise.all(
        balancers.map(([key, balancer]) => key === (wanted ?? key) && balancer.confirmIdentity()),
      );
    },
  };
}

/** A service does not know its own files, so they are sealed but are no part of its identity on the wire. */
function sealedDescriptor({ descriptor, programs }: Entry): Descriptor {
  if (!programs?.length) return descriptor;
  return { ...descriptor, fingerprintFacets: { ...descriptor.fingerprintFacets, startedPrograms: programs } };
}

/** Exactly the version named. Its refusal lists the near ones, and substitutes none. */
export function findEntry(
  entries: readonly Entry[],
  ref: ServiceRef,
  advice: string,
  path: Parameters<ResolveService>[2] = [],
): Entry {
  const versions = entries.filter(({ descriptor }) => descriptor.registryId === ref.registryId);
  const entry = versions.find(({ descriptor }) => descriptor.version === ref.version);
  if (entry) return entry;
  const unknown = `${serviceKey(ref)} is not registered`;
  if (versions.length > 0)
    refuse([...path, 'version'], `${unknown}; ${listVersions(entries, ref)}`, 'unknown-service');
  const ids = [...new Set(entries.map(({ descriptor }) => descriptor.registryId))];
  const nearest = ids.length ? `, or correct the id: ${suggest(ref.registryId, ids)}` : '';
  refuse([...path, 'registryId'], `${unknown}; ${advice}${nearest}`, 'unknown-service');
}

function listVersions(entries: readonly Entry[], { registryId }: ServiceRef): string {
  const open = entries.filter((entry) => entry.descriptor.registryId === registryId && !entry.retireTime);
  if (open.length === 0) return 'it has no version in use';
  const versions = new Set(open.map(({ descriptor }) => JSON.stringify(descriptor.version)));
  return `its versions are ${[...versions].join(', ')}`;
}
