import type { Entry } from '../../../registry/entry.js';
import { findEntry, listVersions } from '../../../registry/find-entry.js';
import type { ServicesByKind } from '../../../schemas/calls.js';
import { refuse } from '../../../schemas/errors.js';
import { type Descriptor, type ServiceKind, serviceKey } from '../../../schemas/service.js';
import type { ResolveService } from '../../core/ports.js';
import { Balancer } from '../balancer.js';
import type { Endpoint } from '../endpoint.js';
import { createProxy } from '../proxy.js';
import type { ProxyOptions } from '../proxy-context.js';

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
