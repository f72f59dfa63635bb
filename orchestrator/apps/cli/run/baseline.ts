import { createReadStream, statSync } from 'node:fs';
import { AuditService } from '../../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import type { Connection } from '../connect.js';
import { note } from '../terminal.js';

/** A file is verified and imported, and gives its run's id. Anything else is an id or a selector already. */
export async function findBaseline(
  connection: Connection,
  baseline: string,
  keyFiles?: string[],
): Promise<string> {
  if (!statSync(baseline, { throwIfNoEntry: false })?.isFile()) {
    if (keyFiles) refuse([], `--public-key goes with a baseline file, and there is no file ${baseline}`);
    return baseline;
  }
  const { formatPublicKey, readKeys } = await import('../../../store/keyring.js');
  const publicKeys = keyFiles?.flatMap(readKeys).map(formatPublicKey);
  async function* requests() {
    yield { publicKeys };
    for await (const chunk of createReadStream(baseline, { highWaterMark: 512 * 1024 })) yield { chunk };
  }
  const { runId, keyId } = await connection.client(AuditService).importArchive(requests());
  note(
    `${baseline} verifies, and is signed by key ${keyId}.${keyFiles ? '' : ' To accept no other signer, add --public-key.'}`,
  );
  return runId;
}
