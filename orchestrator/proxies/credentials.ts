import { readFile } from 'node:fs/promises';
import { type Address, SECRET_FIELDS } from '../../registry/address.js';
import { CallError } from './call-error.js';

export interface Credentials {
  headers: { authorization?: string };
  tls: { ca?: string; cert?: string; key?: string };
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
