import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { refuse } from '../../../schemas/errors.js';
import type { TargetOptions } from '../target.js';
import { note } from '../terminal.js';
import { withAudit } from './client.js';

interface ExportOptions extends TargetOptions {
  output?: string;
  gold?: boolean;
}

export function exportRun(runId: string, options: ExportOptions): Promise<void> {
  const { output, gold } = options;
  return withAudit(options, async (audit) => {
    async function* chunks() {
      for await (const { chunk } of audit.exportArchive({ runId, gold })) yield chunk;
    }
    if (output === undefined) return pipeline(chunks, process.stdout);
    // A failed export leaves neither half a file nor a lost one.
    const draft = `${output}.${randomUUID()}`;
    try {
      await pipeline(chunks, createWriteStream(draft, { mode: gold ? 0o600 : 0o666 }));
      await rename(draft, output);
    } catch (error) {
      await rm(draft, { force: true });
      const { syscall, code } = error as NodeJS.ErrnoException;
      if (syscall) refuse([], `cannot write ${output} (${code}); choose another --output`);
      throw error;
    }
    note(`Wrote ${output}, ${gold ? 'with' : 'without'} gold.`);
  });
}
