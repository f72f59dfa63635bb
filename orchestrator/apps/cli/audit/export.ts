import { AuditService } from '../../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { withClient } from '../connect.js';
import { type OutputOptions, writeOutput } from '../output.js';
import type { TargetOptions } from '../target.js';

export function exportRun(
  runId: string,
  { portable, ...options }: TargetOptions & OutputOptions & { portable?: boolean },
): Promise<void> {
  return withClient(AuditService, options, (audit) => {
    async function* chunks() {
      for await (const { chunk } of audit.exportArchive({ runId, gold: options.gold, portable })) yield chunk;
    }
    return writeOutput(chunks(), { ...options, gold: options.gold || portable });
  });
}
