import { formatBytes, parseBytes } from '../../../../schemas/bytes.js';
import { refuse } from '../../../../schemas/errors.js';
import { printJson } from '../terminal.js';
import { type AdminOptions, asOperator, goesThroughServer, withAdmin } from './client.js';

export async function quota(size: string | undefined, options: AdminOptions): Promise<void> {
  if (size !== undefined) await setQuota(size, options);
  const storage = await withAdmin(options, (admin) => admin.getStorage({}));
  const { isDefault } = storage;
  const usedBytes = Number(storage.usedBytes);
  const quotaBytes = storage.quotaBytes === undefined ? null : Number(storage.quotaBytes);
  if (options.json) return printJson({ usedBytes, quotaBytes, isDefault });
  const limit =
    quotaBytes === null
      ? 'It has no quota.'
      : `Its quota is ${formatBytes(quotaBytes)}${isDefault ? ': by default, 80% of the room that other tenants leave' : ''}.`;
  console.log(`The tenant has stored ${formatBytes(usedBytes)}. ${limit}`);
}

async function setQuota(size: string, options: AdminOptions): Promise<void> {
  const value =
    size === 'none' || size === 'default'
      ? size
      : (parseBytes(size) ??
        refuse([], `the size is "${size}"; write it as 500MB, 20GB, "none" or "default"`));
  if (goesThroughServer(options))
    refuse([], 'only an operator can set a quota; open the store with --config, --nats or --data-dir');
  const { AccessLedger } = await import('../../../platform/access/ledger.js');
  await asOperator(options, async ({ orchestrator: { store } }, { tenant, actor }) => {
    // A misspelt name would otherwise start a tenant, and leave the one that was meant as it is.
    if (tenant !== 'default' && (await AccessLedger.read(store, tenant)).keys.size === 0)
      refuse([], `the tenant ${tenant} has no key; check --tenant, or create its first key`);
    await store.access(tenant).append(actor, 'quota.set', { quota: value === 'default' ? undefined : value });
  });
}
