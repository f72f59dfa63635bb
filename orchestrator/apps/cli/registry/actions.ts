import { stringify } from 'yaml';
import {
  type RegisteredService,
  RegistryService,
} from '../../../../proto/gen/evalmesh/v1/registry_service_pb.js';
import { type Address, parseAddress } from '../../../../registry/address.js';
import { refuse } from '../../../../schemas/errors.js';
import { serviceKey } from '../../../../schemas/service.js';
import { withClient } from '../connect.js';
import { readPages } from '../paging.js';
import { formatTable } from '../table.js';
import type { TargetOptions } from '../target.js';
import { note, printableLines, printJson } from '../terminal.js';

interface Options extends TargetOptions {
  json?: boolean;
}

export async function add(url: string, options: Options & Omit<Address, 'url'>): Promise<void> {
  // Checked here too, so that a secret pasted in place of its name goes nowhere.
  const endpoint = parseAddress({ ...options, url });
  const { services } = await withClient(RegistryService, options, (registry) =>
    registry.registerEndpoint({ endpoint }),
  );
  printServices(services, options);
}

export async function list(options: Options): Promise<void> {
  const { services } = await withClient(RegistryService, options, (registry) =>
    readPages(Infinity, registry.listServices, (page) => page.services),
  );
  if (services.length || options.json) printServices(services, options);
  else note('No service is registered. Add one with "evalmesh registry add URL".');
}

export async function show(name: string, options: Options): Promise<void> {
  const ref = parseName(name);
  const { service, health } = await withClient(RegistryService, options, (registry) =>
    registry.getService(ref),
  );
  if (!service) return;
  const { endpoints, ...rest } = toDocument(service);
  if (options.json)
    return printJson({
      ...rest,
      endpoints: endpoints.map((endpoint, at) => ({ ...endpoint, ...bare(health[at]) })),
    });
  const { descriptor, ...registration } = rest;
  console.log(printableLines(stringify({ ...registration, ...descriptor })));
  const rows = health.map(({ url, status, protocol = '', problem = '' }) => [url, status, protocol, problem]);
  console.log(
    rows.length ? formatTable(['Endpoint', 'Status', 'Protocol', 'Problem'], rows) : 'It has no endpoint.',
  );
}

export async function removeEndpoint(name: string, url: string, options: Options): Promise<void> {
  const ref = parseName(name);
  const endpoint = parseAddress(url);
  const { service } = await withClient(RegistryService, options, async (registry) => {
    // The API lets a removal be repeated, but a person who names no endpoint has mistyped it.
    const urls = (await registry.getService(ref)).service?.endpoints.map((known) => known.url) ?? [];
    if (!urls.includes(endpoint.url))
      refuse([], `${name} has no endpoint ${endpoint.url}; it has ${urls.join(', ') || 'none'}`);
    return registry.removeEndpoint({ ...ref, url });
  });
  if (service) printServices([service], options);
}

export async function retire(name: string, options: Options): Promise<void> {
  const ref = parseName(name);
  const { service } = await withClient(RegistryService, options, (registry) => registry.retireService(ref));
  if (service) printServices([service], options);
}

function parseName(name: string): { registryId: string; version: string } {
  const [, registryId, version] = /^(.+)@([^@]+)$/s.exec(name) ?? [];
  if (!registryId || !version) refuse([], `"${name}" needs its version, as in executor:solver@1`);
  return { registryId, version };
}

function printServices(services: RegisteredService[], { json }: Options): void {
  const rows = services.map((service) => [
    serviceKey(service),
    service.kinds.join(', '),
    service.endpoints.map(({ url }) => url).join(' ') || 'none',
    service.retireTime?.slice(0, 10) ?? '',
  ]);
  if (json) printJson({ services: services.map(toDocument) });
  else console.log(formatTable(['Service', 'Kind', 'Endpoints', 'Retired'], rows));
}

function toDocument({ $typeName: _, descriptorJson, endpoints, ...service }: RegisteredService) {
  return { ...service, descriptor: JSON.parse(descriptorJson), endpoints: endpoints.map(bare) };
}

const bare = (message: object = {}) => ({ ...message, $typeName: undefined });
