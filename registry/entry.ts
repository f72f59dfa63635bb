import { findDifferences } from '../schemas/differences.js';
import { formatPath, refuse } from '../schemas/errors.js';
import { canonicalJson } from '../schemas/json.js';
import { type Descriptor, type ServiceKind, serviceKey } from '../schemas/service.js';
import type { Address } from './address.js';

/** One version of a service. Its kinds and descriptor never change. */
export interface Entry {
  kinds: ServiceKind[];
  descriptor: Descriptor;
  endpoints: Address[];
  /** The fingerprints of the programs that were started to serve it. Never stored. */
  programs?: string[];
  createTime: string;
  retireTime?: string;
}

/** One of the things that an address says it serves. */
export interface Served {
  kind: ServiceKind;
  descriptor: Descriptor;
}

const MAX_ENDPOINTS = 256;
const MAX_DIFFERENCES = 10;

/** An entry for each version that an address serves. */
export function toEntries(address: Address, described: readonly Served[]): Entry[] {
  const entries = new Map<string, Entry>();
  const createTime = new Date().toISOString();
  for (const { kind, descriptor } of described) {
    const twin = entries.get(serviceKey(descriptor));
    if (twin) assertSame(twin.descriptor, descriptor, descriptor, address.url);
    const kinds = [...(twin?.kinds ?? []), kind];
    entries.set(serviceKey(descriptor), { kinds, descriptor, endpoints: [address], createTime });
  }
  return [...entries.values()];
}

/** The known entry with the found one's endpoints. Refuses other content under the same version. */
export function mergeEntry(known: Entry | undefined, found: Entry): Entry {
  if (!known) return found;
  const name = serviceKey(known.descriptor);
  if (known.retireTime) refuse([], `${name} is retired, for good; register a new version`, 'service-retired');
  const urls = found.endpoints.map(({ url }) => url);
  const identity = ({ kinds, descriptor }: Entry) => ({ kinds, ...descriptor });
  assertSame(identity(known), identity(found), known.descriptor, urls.join(', '));
  const endpoints = [...known.endpoints.filter(({ url }) => !urls.includes(url)), ...found.endpoints];
  if (endpoints.length > MAX_ENDPOINTS)
    refuse([], `${name} already has ${MAX_ENDPOINTS} endpoints; remove some`, 'too-many-endpoints');
  return { ...known, endpoints: endpoints.sort((a, b) => (a.url < b.url ? -1 : 1)) };
}

function assertSame(known: object, found: object, descriptor: Descriptor, url: string): void {
  const lines = [...findDifferences(known, found)]
    .slice(0, MAX_DIFFERENCES)
    .map(({ path, left, right }) => `${formatPath(path)}: was ${show(left)}, now ${show(right)}`);
  if (lines.length === 0) return;
  const cause = `${url} serves ${serviceKey(descriptor)} with other content than that version has`;
  refuse([], [`${cause}; give it a new version`, ...lines].join('\n  '), 'version-conflict');
}

const show = (value: unknown) => (value === undefined ? 'absent' : canonicalJson(value).slice(0, 200));
