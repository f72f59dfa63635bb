import { type OutputOptions, writeOutput } from '../output.js';
import type { TargetOptions } from '../target.js';
import { withAudit } from './client.js';

export function exportRun(runId: string, options: TargetOptions & OutputOptions): Promise<void> {
  return withAudit(options, (audit) => {
    async function* chunks() {
      for await (const { chunk } of audit.exportArchive({ runId, gold: options.gold })) yield chunk;
    }
    return writeOutput(chunks(), options);
  });
}
