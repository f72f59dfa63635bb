import { readFile } from 'node:fs/promises';
import { CallError } from '../orchestrator/proxies/call-error.js';
import { refuse } from '../schemas/errors.js';

/** Where a service runs. Each `*Ref` is `env:NAME` or `file:/PATH`, never the secret itself. */
export interface Address {
  url: string;
  tokenRef?: string;
  /** The authority to trust instead of the system's. */
  caRef?: string;
  /** With `keyRef`, the client certificate for mutual TLS. */
  certRef?: string;
  keyRef?: string;
}

export const SECRET_FIELDS = ['tokenRef', 'caRef', 'certRef', 'keyRef'] as const;

export interface Credentials {
  headers: { authorization?: string };
  tls: { ca?: string; cert?: string; key?: string };
}

const MAX_LENGTH = 1024;

/** Checks an address and gives it one spelling. Its errors quote nothing that could be a secret. */
export function parseAddress(given: string | Address): Address {
  const fields = typeof given === 'string' ? { url: given } : given;
  const address: Address = { url: parseUrl(fields.url) };
  for (const field of SECRET_FIELDS) {
    const ref = fields[field];
    if (ref === undefined) continue;
    if (ref.length > MAX_LENGTH || !/^(env:[A-Za-z_]\w*|file:.+)$/.test(ref))
      refuse([field], 'must name a secret, as env:NAME or file:/PATH, and not hold it');
    if (field !== 'tokenRef' && !address.url.startsWith('https:')) refuse([field], 'needs an https:// URL');
    address[field] = ref;
  }
  if (!address.certRef !== !address.keyRef) refuse([], 'mutual TLS needs both certRef and keyRef');
  return address;
}

export function parseUrl(text: string): string {
  const url = text.length <= MAX_LENGTH ? URL.parse(text) : null;
  if (!url || !['http:', 'https:'].includes(url.protocol))
    refuse([], "a service's URL must start with http:// or https://, as in http://localhost:8081");
  if (url.username || url.password || url.search || url.hash)
    refuse([], "a service's URL cannot hold credentials, a query or a fragment; pass a token by reference");
  return url.origin + url.pathname.replace(/\/+$/, '');
}

/** Read at every new connection, so a rotated secret needs no restart. */
export async function readCredentials(address: Address): Promise<Credentials> {
  const [token, ca, cert, key] = await Promise.all(SECRET_FIELDS.map((field) => readSecret(address[field])));
  if (token && !/^[ -~]+$/.test(token))
    throw new CallError('unauthenticated', `the secret ${address.tokenRef} is not one line of ASCII`);
  return { headers: token ? { authorization: `Bearer ${token}` } : {}, tls: { ca, cert, key } };
}

async function readSecret(ref: string | undefined): Promise<string | undefined> {
  if (ref === undefined) return undefined;
  const name = ref.slice(ref.indexOf(':') + 1);
  const value = ref.startsWith('env:') ? process.env[name] : await readFile(name, 'utf8').catch(() => '');
  if (typeof value === 'string' && value.trim()) return value.trim();
  throw new CallError('unauthenticated', `the secret ${ref} is missing or empty where the orchestrator runs`);
}
