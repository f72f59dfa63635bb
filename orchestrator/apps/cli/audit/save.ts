import { constants, open } from 'node:fs/promises';
import { AuditService } from '../../../../proto/gen/evalmesh/v1/audit_service_pb.js';
import { refuse } from '../../../../schemas/errors.js';
import { readSavedFrames, type SavedFrame } from '../../../platform/access/saved-journal.js';
import { type AdminOptions, withService } from '../admin/client.js';

/** It only ever adds to the file, which after a loss is the one record of what the backup lacks. */
export async function save(path: string, options: AdminOptions & { follow?: boolean }): Promise<void> {
  const file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  try {
    let last: SavedFrame | undefined;
    let size = 0;
    for await (last of readSavedFrames(path)) size += last.bytes.length;
    const request = { fromSequence: last?.claims.events[0]?.sequence, follow: options.follow };
    await withService(AuditService, options, async (audit) => {
      for await (const { frame } of audit.exportAccessJournal(request)) {
        if (frame.length === 0) continue;
        if (last?.bytes.equals(frame)) last = undefined;
        else if (last) break;
        else {
          // Writing at a position completes a torn frame, and lets two savers agree.
          for (let done = 0; done < frame.length; )
            done += (await file.write(frame, done, frame.length - done, size + done)).bytesWritten;
          size += frame.length;
          if (options.follow) await file.datasync();
        }
      }
    });
    if (last)
      refuse(
        [],
        `${path} is of another tenant or store, or from before a restore; keep it, and save to a new file`,
      );
    if (size === 0) refuse([], 'the access journal has no entry; check --tenant and the store');
    await file.datasync();
  } finally {
    await file.close();
  }
}
