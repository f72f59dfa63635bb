import { BlockList, isIP } from 'node:net';
import { isAbsolute, normalize } from 'node:path';
import { refuse } from '../schemas/errors.js';
import { type Address, SECRET_FIELDS } from './address.js';

/** What the operator lets registrants make the orchestrator call and read. */
export interface Policy {
  /**
   * Host names (`*` is any part of one label), IP addresses and CIDR ranges, each with an optional
   * `:PORT`. A name is admitted only by a name, so that DNS cannot lead around a range. Default: loopback.
   */
  allowEndpoints?: readonly string[];
  /**
   * `env:NAME` and `file:/PATH`, where `*` stops at a slash and `{tenant}` is the registrant's.
   * Default: none.
   */
  allowSecrets?: readonly string[];
}

/** Why the tenant may not use the address, if so. */
export type Objection = (tenant: string, address: Address) => string | undefined;

const LOOPBACK = ['localhost', '127.0.0.0/8', '[::1]'];
const RULE = /^(?:\[(?<ipv6>[\da-f:.]+)\]|(?<host>[\w*.-]+))(?:\/(?<bits>\d{1,3}))?(?::(?<port>\d{1,5}))?$/;

export function compilePolicy({ allowEndpoints, allowSecrets = [] }: Policy): Objection {
  const rules = (allowEndpoints?.length ? allowEndpoints : LOOPBACK).map(compileRule);
  for (const pattern of allowSecrets) {
    if (!/^(env:[^/]+|file:\/.+)$/.test(pattern))
      refuse([], `the secret pattern "${pattern}" must be env:NAME or file:/PATH`);
  }
  return (tenant, address) => {
    const url = new URL(address.url);
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
    if (!rules.some((admits) => admits(host, port)))
      return `${url.host} is not on the allow-list of endpoints; the operator can add it with --allow-endpoint`;
    for (const field of SECRET_FIELDS) {
      const ref = address[field];
      if (ref && !allowSecrets.some((pattern) => admitsSecret(pattern, tenant, ref)))
        return `its ${field} is not on the allow-list of secrets; the operator can add it with --allow-secret`;
    }
    return undefined;
  };
}

function compileRule(rule: string): (host: string, port: number) => boolean {
  const { ipv6, host: name = ipv6 ?? '', bits, port } = RULE.exec(rule.toLowerCase())?.groups ?? {};
  const family = isIP(name);
  const width = family === 4 ? 32 : 128;
  if (!name || ((ipv6 || bits) && !family) || Number(bits) > width)
    refuse(
      [],
      `the endpoint rule "${rule}" must be like *.svc.internal, 10.0.0.0/8, [fd00::]/8 or host:8081`,
    );
  const admitsPort = (actual: number) => port === undefined || Number(port) === actual;
  if (!family) {
    const pattern = glob(name, '[^.]*');
    return (host, actual) => admitsPort(actual) && !isIP(host) && pattern.test(host);
  }
  const range = new BlockList();
  range.addSubnet(name, Number(bits ?? width), family === 4 ? 'ipv4' : 'ipv6');
  return (host, actual) =>
    admitsPort(actual) && isIP(host) === family && range.check(host, family === 4 ? 'ipv4' : 'ipv6');
}

function admitsSecret(pattern: string, tenant: string, ref: string): boolean {
  const path = ref.startsWith('file:') ? ref.slice('file:'.length) : undefined;
  if (path !== undefined && !(isAbsolute(path) && normalize(path) === path)) return false;
  if (pattern.includes('{tenant}') && tenant.includes('/')) return false;
  return glob(pattern, '[^/]*', tenant).test(ref);
}

function glob(pattern: string, star: string, tenant = ''): RegExp {
  const literal = (text: string) => text.replace(/[^\w]/g, '\\$&');
  const parts = pattern.split('*').map((part) => part.split('{tenant}').map(literal).join(literal(tenant)));
  return new RegExp(`^${parts.join(star)}$`);
}
