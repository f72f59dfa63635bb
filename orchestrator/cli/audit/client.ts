import type { Client } from '@connectrpc/connect';
import { AuditService } from '../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { connect } from '../connect.js';
import type { TargetOptions } from '../target.js';

export type AuditClient = Client<typeof AuditService>;

export async function withAudit<T>(
  target: TargetOptions,
  use: (audit: AuditClient) => Promise<T>,
): Promise<T> {
  const connection = await connect(target);
  try {
    return await use(connection.client(AuditService));
  } finally {
    await connection.close();
  }
}
