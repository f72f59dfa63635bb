import { randomBytes } from 'node:crypto';
import type { Caller } from '../../../schemas/access-event.js';
import { ROLES, type Role, role } from '../../../schemas/access-event.js';
import { refuse } from '../../../schemas/errors.js';
import { code, list, strict } from '../../../schemas/fields.js';
import { digestBytes } from '../../../schemas/json.js';
import { createValidator } from '../../../schemas/validate.js';
import type { Store } from '../../store/store.js';
import { AccessLedger, type StoredKey } from './ledger.js';

export interface Principal extends Caller {
  roles: readonly Role[];
}

const TENANT = '[a-z0-9][a-z0-9-]{0,62}';
/** The tenant, the key's id, and 256 random bits, which are too many to guess from their hash. */
const API_KEY = new RegExp(`^evalmesh_(${TENANT})_([0-9a-f]{12})_[0-9a-f]{64}$`);

const requests = createValidator(strict({ name: code, roles: list(role, 1) }));

/** Whoever has the store and the signing keys can act in any tenant. A tenant starts with its first key. */
export function operatorOf(tenant: string): Principal {
  if (!new RegExp(`^${TENANT}$`).test(tenant))
    refuse(['tenant'], 'must be up to 63 small letters, digits and hyphens, such as "search-team"');
  return { tenant, actor: 'operator', roles: ROLES };
}

export async function createKey(
  store: Store,
  { tenant, actor }: Caller,
  request: { name: string; roles: readonly string[] },
): Promise<{ key: StoredKey; apiKey: string }> {
  const { name, roles } = requests.parse(request);
  const keyId = randomBytes(6).toString('hex');
  const apiKey = `evalmesh_${tenant}_${keyId}_${randomBytes(32).toString('hex')}`;
  const data = { keyId, name, roles: [...new Set(roles)], keyDigest: digestBytes(apiKey) };
  await store.access(tenant).append(actor, 'key.created', data);
  return { key: await findKey(store, tenant, keyId), apiKey };
}

/** A key with every role, if the tenant `default` has never had one. */
export async function createFirstKey(store: Store): Promise<string | undefined> {
  if ((await AccessLedger.read(store, 'default')).keys.size > 0) return undefined;
  return (await createKey(store, operatorOf('default'), { name: 'first', roles: ROLES })).apiKey;
}

export async function revokeKey(store: Store, { tenant, actor }: Caller, keyId: string): Promise<StoredKey> {
  const { revokeTime } = await findKey(store, tenant, keyId);
  if (!revokeTime) await store.access(tenant).append(actor, 'key.revoked', { keyId });
  return findKey(store, tenant, keyId);
}

/** Admits keys from before a restore again. It is for operators alone, so the API does not offer it. */
export async function confirmKeys(
  store: Store,
  { tenant, actor }: Caller,
  keyIds: readonly string[] | 'all',
): Promise<StoredKey[]> {
  const { keys, isClosed } = await AccessLedger.read(store, tenant);
  if (isClosed) refuse([], `the tenant ${tenant} is closed since its restore; run "evalmesh reopen" first`);
  const chosen =
    keyIds === 'all'
      ? [...keys.values()].filter(({ unconfirmed }) => unconfirmed)
      : await Promise.all(keyIds.map((keyId) => findKey(store, tenant, keyId)));
  const revoked = chosen.find(({ revokeTime }) => revokeTime);
  if (revoked) refuse([], `the key ${revoked.keyId} is revoked, for good; create another`);
  for (const { keyId, unconfirmed } of chosen)
    if (unconfirmed) await store.access(tenant).append(actor, 'key.confirmed', { keyId });
  return Promise.all(chosen.map(({ keyId }) => findKey(store, tenant, keyId)));
}

export async function authenticate(store: Store, headers: Headers): Promise<Principal | undefined> {
  const apiKey = headers.get('authorization')?.match(/^Bearer +(.+)$/i)?.[1] ?? '';
  const [, tenant, keyId] = apiKey.match(API_KEY) ?? [];
  if (!tenant || !keyId) return undefined;
  const { keys, isClosed } = await AccessLedger.read(store, tenant);
  const key = keys.get(keyId);
  if (isClosed || key?.keyDigest !== digestBytes(apiKey) || key.revokeTime || key.unconfirmed)
    return undefined;
  return { tenant, actor: `${key.name}/${keyId}`, roles: key.roles };
}

async function findKey(store: Store, tenant: string, keyId: string): Promise<StoredKey> {
  const key = (await AccessLedger.read(store, tenant)).keys.get(keyId);
  // The id is not repeated, in case a whole key was given in its place.
  return (
    key ??
    refuse([], 'no key has that id; "evalmesh keys list" shows the ids', 'unknown-key', 'KEY_NOT_FOUND')
  );
}
