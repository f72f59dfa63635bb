import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ResultService } from '../../../../proto/gen/evalmesh/v1/result_service_pb.js';
import { RunService } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { EvalmeshError } from '../../../../schemas/errors.js';
import { isRace } from '../../../core/plan/race.js';
import { fromApiError } from '../../client/errors.js';
import { type ReportData, readRun } from '../../console/report/run-data.js';
import { CONSOLE_DIR } from '../../server/console.js';
import type { Connection } from '../connect.js';

/** A page is for reading. The other formats hold every sample. */
const SAMPLE_COUNT = 100;

/** One page that needs nothing else. With `gold`, each sample in it is a journalled read. */
export async function* exportHtml(
  { client }: Pick<Connection, 'client'>,
  runId: string,
  { gold = false }: { gold?: boolean } = {},
): AsyncIterable<string> {
  const { run, plan, report } = readRun(await client(RunService).getRun({ runId }));
  if (!report) throw new EvalmeshError('RUN_UNFINISHED', `run ${runId} is ${run.status}, and has no report`);

  const results = client(ResultService);
  const samples = await results.listSamples({ runId, pageSize: SAMPLE_COUNT }).catch((error) => {
    const known = fromApiError(error);
    if (gold || !(known instanceof EvalmeshError) || known.code !== 'GOLD_ERASED') throw error;
    return undefined;
  });
  const { entrants } = samples && isRace(plan) ? await results.getRace({ runId }) : {};
  const contents: ReportData['contents'] = gold ? [] : undefined;
  for (const { sampleId } of samples?.samples ?? [])
    contents?.push(await results.getSample({ runId, sampleId }));

  const { renderReport }: { renderReport(data: ReportData): string } = createRequire(import.meta.url)(
    join(CONSOLE_DIR, 'report.cjs'),
  );
  yield renderReport({ run, plan, report, samples, contents, entrants });
}
