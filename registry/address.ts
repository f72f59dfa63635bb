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
