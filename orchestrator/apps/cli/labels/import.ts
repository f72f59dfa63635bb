import { LabelService } from '../../../../proto/gen/evalmesh/v1/label_service_pb.js';
import { must } from '../../../core/plan/checks.js';
import { countOf, formatCount } from '../../../views/numbers.js';
import { fromApiError } from '../../client/errors.js';
import { readLabels } from '../../files/labels.js';
import { placeIssues, refuseAt } from '../../files/place.js';
import { withSession } from '../run/session.js';
import type { TargetOptions } from '../target.js';

export async function importLabels(
  runId: string,
  file: string,
  options: TargetOptions & { labeller: string },
): Promise<void> {
  const rows = await readLabels(file);
  if (!rows.some(({ value }) => value.trim()))
    refuseAt({ file }, 'has no label; fill in its "label" column, and save it');
  const labels = rows.map(({ itemId, value }) => ({ itemId, value }));
  const { queue, addedCount } = await withSession(options, async (session) =>
    (await session.connect()).client(LabelService).addLabels({ runId, labeller: options.labeller, labels }),
  ).catch((error) => {
    throw placeIssues(fromApiError(error), ([field, at, ...path]) =>
      field === 'labels' ? { file, line: rows[Number(at)]?.line, path } : undefined,
    );
  });
  const { itemCount, labelledCount } = must(queue);
  const next = `To decide, repeat the command that made it, with --from ${runId}.`;
  const rest = labelledCount < itemCount ? ' The others count as missing until they have one.' : '';
  console.log(
    `Stored ${countOf(addedCount, 'new label')}. ${formatCount(labelledCount)} of ${countOf(itemCount, 'item')} have one.${rest}\n${next}`,
  );
}
