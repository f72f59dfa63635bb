import { join } from 'node:path';
import { AuditService } from '../../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import { Keyring } from '../../../store/keyring.js';
import { withClient } from '../connect.js';
import type { TargetOptions } from '../target.js';
import { note } from '../terminal.js';

export async function printPublicKeys(target: TargetOptions): Promise<void> {
  const { keys } = await withClient(AuditService, target, (audit) => audit.listPublicKeys({}));
  if (keys.length === 0) refuse([], 'there is no key yet; the first run creates one');
  process.stdout.write(keys.map(({ pem }) => pem).join(''));
}

/** Keys belong to no tenant and never pass through the API, so this works on their directory. */
export function rotateKey({ dataDir, keysDir }: { dataDir: string; keysDir?: string }): void {
  const keys = new Keyring(keysDir ?? join(dataDir, 'keys'));
  const earlier = keys.trusted().length;
  if (earlier === 0 && keysDir === undefined)
    refuse([], `${dataDir} holds no keys; check --data-dir, or give a server's --keys-dir`);
  console.log(keys.rotate().keyId);
  note(`This key now signs in ${keys.directory}. Earlier keys still trusted: ${earlier}.`);
}
