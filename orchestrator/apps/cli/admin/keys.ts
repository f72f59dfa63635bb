import type { ApiKey } from '../../../../proto/gen/evalmesh/v1/admin_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import { readPages } from '../paging.js';
import { formatTable } from '../table.js';
import { note, printJson } from '../terminal.js';
import { type AdminOptions, asOperator, withAdmin } from './client.js';

/** The key alone goes to standard output, so that a script can take it. */
export async function create(
  name: string,
  options: AdminOptions & { roles: string; expires?: string },
): Promise<void> {
  const roles = options.roles.split(/[\s,]+/).filter(Boolean);
  const expireTime = options.expires === undefined ? undefined : timeOf(options.expires);
  const { key, apiKey } = await withAdmin(options, (admin) => admin.createKey({ name, roles, expireTime }));
  if (options.json) return printJson({ ...(key && plain(key)), apiKey });
  console.log(apiKey);
  const expiry = key?.expireTime ? `, which expires at ${key.expireTime}` : '';
  note(`Created the key ${key?.keyId}${expiry}. Keep it now: it cannot be shown again.`);
}

function timeOf(when: string): string {
  const [, count, unit] = when.match(/^(\d{1,5})([hd])$/) ?? [];
  if (count) return new Date(Date.now() + Number(count) * (unit === 'd' ? 24 : 1) * 3_600_000).toISOString();
  if (/^\d{4}-\d\d-\d\d$/.test(when)) return `${when}T00:00:00Z`;
  return when.includes('T')
    ? when
    : refuse([], `--expires is "${when}"; write it as 12h, 90d, 2030-01-31 or 2030-01-31T12:00:00Z`);
}

export async function list(options: AdminOptions): Promise<void> {
  const { keys } = await withAdmin(options, (admin) =>
    readPages(Infinity, admin.listKeys, (page) => page.keys),
  );
  if (keys.length > 0 || options.json) printKeys(keys, options);
  else note('There is no key. Make one with "evalmesh keys create NAME --roles ROLES".');
}

export async function revoke(keyId: string, options: AdminOptions): Promise<void> {
  const { key } = await withAdmin(options, (admin) => admin.revokeKey({ keyId }));
  printKeys(key ? [key] : [], options);
}

export async function confirm(keyIds: string[], options: AdminOptions & { all?: boolean }): Promise<void> {
  if (keyIds.length > 0 === Boolean(options.all))
    refuse([], 'name the keys to confirm, or give --all; "evalmesh keys list" shows them');
  const { confirmKeys } = await import('../../../platform/access/keys.js');
  const keys = await asOperator(options, ({ orchestrator }, operator) =>
    confirmKeys(orchestrator.store, operator, options.all ? 'all' : keyIds),
  );
  for (const { keyId, name, roles } of keys)
    console.log(`Confirmed the key ${name}/${keyId} (${roles.join(', ')}).`);
  if (keys.length === 0) note('No key of this tenant is unconfirmed.');
}

const plain = ({ $typeName, ...key }: ApiKey) => key;

function printKeys(keys: ApiKey[], { json }: AdminOptions): void {
  const rows = keys.map((key) => [
    key.keyId,
    key.name,
    key.roles.join(','),
    key.createTime,
    key.expireTime ?? '',
    key.revokeTime ?? (key.unconfirmed ? 'unconfirmed' : ''),
  ]);
  if (json) printJson({ keys: keys.map(plain) });
  else console.log(formatTable(['Id', 'Name', 'Roles', 'Created', 'Expires', 'Revoked'], rows));
}
