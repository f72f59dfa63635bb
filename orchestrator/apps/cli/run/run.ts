import { dirname } from 'node:path';
import type { GetRunResponse } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import type { Tags } from '../../../../schemas/plan.js';
import { commandLine, targetFlags } from '../command-line.js';
import { serverOf } from '../target.js';
import { note } from '../terminal.js';
import { followRun } from './follow.js';
import { type ContractOptions, sendContract } from './request.js';
import { isUnfinished, printResult } from './result.js';
import { type Session, withSession } from './session.js';
import { findSourceTags } from './tags.js';

export interface RunOptions extends ContractOptions {
  runId?: string;
  executeOnly?: boolean;
  tag?: Tags;
  /** The command that resumes the run, where that is not `run`. */
  resumeCommand?(runId: string): string;
}

/** Returns the exit code. */
export function run(file: string, options: RunOptions): Promise<number> {
  return withSession(options, async (session) =>
    printResult(session, await runContract(file, options, session), options.json),
  );
}

export async function runContract(
  file: string,
  options: RunOptions,
  session: Session,
): Promise<GetRunResponse> {
  const { runId: chosenId, executeOnly } = options;
  const found = findSourceTags(dirname(file));
  const { run, notices } = await sendContract(file, options, session, async (runs, request) =>
    runs.submitRun({ ...request, runId: chosenId, executeOnly, tags: mergeTags(await found, options.tag) }),
  );
  const runId = run?.runId ?? '';
  for (const notice of notices) note(notice);
  const isFinished = run !== undefined && !isUnfinished(run);
  note(isFinished ? `Run ${runId} has already ended. This is its recorded result.` : `Run ${runId}`);
  const isJoined = run?.status === 'running' && !serverOf(options);
  if (isJoined) note('It has already begun. This command follows it, and carries it on if no other does.');

  const advice = adviseOnResuming(file, options, runId);
  const others = isJoined ? 'Any other command on this run goes on. ' : '';
  if (!isFinished) session.adviceOnInterrupt = `Interrupted. ${others}${advice}`;
  try {
    return await followRun(session, runId);
  } catch (error) {
    if (!session.signal.aborted)
      note(serverOf(options) ? advice : `The run has stopped, and can go on later. ${advice}`);
    throw error;
  } finally {
    session.adviceOnInterrupt = undefined;
  }
}

/** Whoever names the branch or the commit answers for it, whatever state the files are in. */
function mergeTags({ dirty, ...found }: Tags, own: Tags = {}): Tags {
  return { ...found, ...(dirty && !own.branch && !own.commit && { dirty }), ...own };
}

function adviseOnResuming(file: string, options: RunOptions, runId: string): string {
  const target = targetFlags(options);
  if (serverOf(options)) {
    const [follow, cancel] = [
      commandLine('show', runId, '--wait', ...target),
      commandLine('cancel', runId, ...target),
    ];
    return `The run goes on at the server. To follow it, or to stop it:\n  ${follow}\n  ${cancel}`;
  }
  const { service = [], services, from = [], fresh = [], retryFailed, executeOnly, json } = options;
  const { limit, cohort = [], variant = [], baseline, publicKey = [] } = options;
  const flags = [
    service.flatMap((url) => ['--service', url]),
    services && ['--services', services],
    from.flatMap((runId) => ['--from', runId]),
    fresh.flatMap((variantId) => ['--fresh', variantId]),
    retryFailed && '--retry-failed',
    limit && ['--limit', String(limit)],
    cohort.flatMap((cohortId) => ['--cohort', cohortId]),
    variant.flatMap((variantId) => ['--variant', variantId]),
    baseline === false ? '--no-baseline' : baseline && ['--baseline', baseline],
    publicKey.flatMap((keyFile) => ['--public-key', keyFile]),
    executeOnly && '--execute-only',
    json && '--json',
  ].flatMap((words) => words || []);
  const command =
    options.resumeCommand?.(runId) ?? commandLine('run', file, ...flags, ...target, '--run-id', runId);
  return `What was recorded is kept. To resume:\n  ${command}`;
}
