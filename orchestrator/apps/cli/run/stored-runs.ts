import { toJson } from '@bufbuild/protobuf';
import { RunSchema, RunService } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import type { Tags } from '../../../../schemas/plan.js';
import { formatCount } from '../../../views/numbers.js';
import { readPages } from '../paging.js';
import { formatTable } from '../table.js';
import type { TargetOptions } from '../target.js';
import { note, paint, printJson } from '../terminal.js';
import { followRun } from './follow.js';
import { isUnfinished, printResult } from './result.js';
import { withSession } from './session.js';

interface ListOptions extends TargetOptions {
  contract?: string;
  status?: string;
  verdict?: string;
  by?: string;
  since?: string;
  until?: string;
  search?: string;
  tag?: Tags;
  limit: number;
  json?: boolean;
}

export async function listRuns(options: ListOptions): Promise<void> {
  const {
    contract: contractId,
    status,
    verdict,
    by: actor,
    since,
    until,
    search,
    tag: tags,
    limit,
  } = options;
  const { runs: found, nextPageToken } = await withSession(options, async (session) => {
    const runs = (await session.connect()).client(RunService);
    return readPages(
      limit,
      (page) => runs.listRuns({ contractId, status, verdict, actor, since, until, search, tags, ...page }),
      (page) => page.runs,
    );
  });

  if (options.json)
    return printJson({ runs: found.map((run) => toJson(RunSchema, run, { alwaysEmitImplicit: true })) });
  if (found.length === 0) return note('No runs found.');
  const rows = found.map(
    ({
      runId,
      createTime,
      contractId,
      contractVersion,
      status,
      decisionStatus,
      verdict,
      progress,
      partial,
      tags: own,
    }) => [
      runId,
      createTime.slice(0, 19).replace('T', ' '),
      `${contractId} ${contractVersion}`,
      partial ? `${status}, partial` : status,
      decisionStatus === 'not-decided' ? 'no verdict' : (verdict ?? ''),
      progress ? `${formatCount(progress.completed)}/${formatCount(progress.total)}` : '',
      progress?.failed ? formatCount(progress.failed) : '',
      Object.entries(own)
        .map(([key, value]) => `${key}=${key === 'commit' ? value.slice(0, 7) : value}`)
        .sort()
        .join(' '),
    ],
  );
  console.log(
    formatTable(
      ['Run', 'Submitted (UTC)', 'Contract', 'Status', 'Verdict', '>Trials', '>Failed', 'Tags'],
      rows,
    ),
  );
  if (nextPageToken) note('There are more; raise --limit.');
}

/** Returns the exit code. */
export function show(
  runId: string,
  options: TargetOptions & { wait?: boolean; json?: boolean },
): Promise<number> {
  return withSession(options, async (session) => {
    const runs = (await session.connect()).client(RunService);
    return printResult(
      session,
      await (options.wait ? followRun(session, runId) : runs.getRun({ runId })),
      options.json,
    );
  });
}

export async function cancel(runId: string, options: TargetOptions): Promise<void> {
  const { run } = await withSession(options, async (session) =>
    (await session.connect()).client(RunService).cancelRun({ runId }),
  );
  const status = run?.status ?? 'cancelled';
  const state = isUnfinished({ status })
    ? 'is being cancelled'
    : status === 'cancelled'
      ? 'is cancelled'
      : `had already ended as ${status}`;
  console.log(paint(`Run ${runId} ${state}.`));
}
