// Which of the values that a service sends are to be kept out of what it reports.
import { CREDENTIAL_NAME } from '../../schemas/credential-name.js';
import { isObject, type Json } from '../../schemas/json.js';

const URL_PASSWORD = /\/\/[^/:@\s]*:([^/@\s]+)@/;

/** The texts in `value` that go by the name of a credential, or are a URL's password, with their parts. */
export function credentialsIn(value: Json | undefined, name = ''): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => credentialsIn(item, name));
  if (isObject(value)) return Object.entries(value).flatMap(([key, field]) => credentialsIn(field, key));
  if (typeof value !== 'string') return [];
  return CREDENTIAL_NAME.test(name) ? partsOf(value) : (URL_PASSWORD.exec(value)?.slice(1) ?? []);
}

/** A server that quotes a header has often taken off its scheme, decoded it, or picked one cookie. */
export function partsOf(value: string): string[] {
  const [, scheme, token = ''] = /^(\w+) +(\S+)$/.exec(value) ?? [];
  const login = scheme?.toLowerCase() === 'basic' ? Buffer.from(token, 'base64').toString() : '';
  const assigned = Array.from(value.matchAll(/=\s*"?([^=;,"\s][^;,"\s]*)/g), ([, each = '']) => each);
  const parts = [token, login, login.slice(login.indexOf(':') + 1), ...assigned];
  return [value, ...parts].filter((part) => part.length >= 4);
}
