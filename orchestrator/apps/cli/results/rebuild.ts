import { RebuildViewsResponseSchema } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { countOf } from '../../../views/numbers.js';
import { formatTable } from '../table.js';
import { printBlocks, printMessage, type ResultOptions, withResults } from './client.js';

/** Returns the exit code. Erased gold is expected to be missing, and anything else is damage. */
export async function rebuildViews(options: ResultOptions): Promise<number> {
  const rebuilt = await withResults(options, (results) => results.rebuildViews({}));
  const { runCount, skipped } = rebuilt;
  if (options.json) printMessage(RebuildViewsResponseSchema, rebuilt);
  else {
    const rows = skipped.map(({ runId, errorCode }) => [runId, errorCode]);
    printBlocks([
      `Rebuilt the views of ${countOf(runCount - skipped.length, 'run')}.`,
      rows.length > 0 && formatTable(['Skipped', 'Cause'], rows),
    ]);
  }
  return skipped.every(({ errorCode }) => errorCode === 'GOLD_ERASED') ? 0 : 4;
}
