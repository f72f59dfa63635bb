import { listPaths } from '../../../../schemas/differences.js';
import { refuse } from '../../../../schemas/errors.js';
import { countOf } from '../../../views/numbers.js';
import { printable, printJson } from '../terminal.js';
import { type AdminOptions, withAdmin } from './client.js';

export async function erase(
  runId: string | undefined,
  options: AdminOptions & { reason?: string; uploads?: boolean },
): Promise<void> {
  if ((runId === undefined) !== Boolean(options.uploads)) refuse([], 'name a run, or give --uploads');
  if (runId === undefined) return eraseUploads(options);
  const { derivedRunIds, sharingRunIds } = await withAdmin(options, (admin) =>
    admin.eraseGold({ runId, reasonCode: options.reason }),
  );
  if (options.json) return printJson({ runId, derivedRunIds, sharingRunIds });
  const lines = [
    `Erased the gold of run ${runId}. Its report and scores stay.`,
    derivedRunIds.length > 0 &&
      `These runs reused its calls, and were erased with it: ${listPaths(derivedRunIds)}`,
    sharingRunIds.length > 0 &&
      `Its dataset, its workspaces or the calls that it reused stay until these runs are erased too: ${listPaths(sharingRunIds)}`,
  ];
  for (const line of lines) if (line) console.log(printable(line));
}

async function eraseUploads(options: AdminOptions): Promise<void> {
  const { erasedCount } = await withAdmin(options, (admin) => admin.eraseUploads({}));
  if (options.json) printJson({ erasedCount });
  else console.log(`Erased ${countOf(erasedCount, 'upload')} that no run uses.`);
}

export async function retention(days: string | undefined, options: AdminOptions): Promise<void> {
  if (days !== undefined && !/^(\d{1,9}|forever)$/.test(days))
    refuse([], 'give a whole number of days, or "forever"');
  const { goldDays } = await withAdmin(options, async (admin) => {
    if (days !== undefined)
      await admin.setRetention({ goldDays: days === 'forever' ? undefined : Number(days) });
    return admin.getRetention({});
  });
  if (options.json) printJson({ goldDays: goldDays ?? null });
  else if (goldDays === undefined) console.log('Gold is kept for ever.');
  else
    console.log(
      `"evalmesh serve" erases gold ${goldDays} day${goldDays > 1 ? 's' : ''} after its run has finished.`,
    );
}
