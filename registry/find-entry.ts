import { type Path, refuse } from '../schemas/errors.js';
import { type ServiceRef, serviceKey } from '../schemas/service.js';
import { suggest } from '../schemas/validate.js';
import type { Entry } from './entry.js';

/** Exactly the version named. Its refusal lists the near ones, and substitutes none. */
export function findEntry(
  entries: readonly Entry[],
  ref: ServiceRef,
  advice: string,
  path: Path = [],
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

export function listVersions(entries: readonly Entry[], { registryId }: ServiceRef): string {
  const open = entries.filter((entry) => entry.descriptor.registryId === registryId && !entry.retireTime);
  if (open.length === 0) return 'it has no version in use';
  const versions = new Set(open.map(({ descriptor }) => JSON.stringify(descriptor.version)));
  return `its versions are ${[...versions].join(', ')}`;
}
