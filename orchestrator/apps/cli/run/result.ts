import type { GetRunResponse, Run } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import type { Plan } from '../../../../schemas/plan.js';
import type { Report } from '../../../../schemas/report.js';
import { rankVariants } from '../../../platform/results/ranking.js';
import { explainCode } from '../../../views/causes.js';
import { formatCount } from '../../../views/numbers.js';
import { explainOutcome, type OutcomeKind } from '../../../views/outcome.js';
import { explainSources } from '../../../views/reuse.js';
import { note, paint, printJson } from '../terminal.js';
import { findFailureMessage } from './failure-messages.js';
import type { Session } from './session.js';

const EXIT_CODES: Record<OutcomeKind, number> = { passed: 0, blocked: 1, undecided: 3, failed: 4 };

export const isUnfinished = ({ status }: Pick<Run, 'status'>) => status === 'queued' || status === 'running';

/** Prints a run, and returns the exit code that it earns. */
export async function printResult(
  session: Session,
  { run, planJson, reportJson }: GetRunResponse,
  isJson = false,
): Promise<number> {
  const { runId, status = 'failed', planDigest, errorCode, progress, waitingFor } = run ?? {};
  if (run?.cancelledBy) note(`Run ${runId} was cancelled by ${run.cancelledBy}.`);
  if (reportJson === undefined) {
    // Only a run's owner or its report knows how far it got.
    const counts = progress?.total ? progress : undefined;
    const cause = errorCode ? `: ${explainCode(errorCode) ?? errorCode}` : '';
    const position = counts
      ? `, at ${formatCount(counts.completed)} of ${formatCount(counts.total)} trials`
      : '';
    const summary = [
      `Run ${runId} has no result. It is ${status}${cause}${position}.`,
      waitingFor && `It is waiting for ${waitingFor}.`,
      !isUnfinished({ status }) && 'To reuse the calls that it recorded, name it in --from.',
    ]
      .filter(Boolean)
      .join(' ');
    const shown = counts && { total: counts.total, completed: counts.completed, failed: counts.failed };
    if (isJson) printJson({ runId, status, planDigest, summary, errorCode, progress: shown });
    else console.log(paint(summary));
    session.tracebacks?.().forEach(note);
    return isUnfinished({ status }) ? EXIT_CODES.undecided : EXIT_CODES.failed;
  }

  const plan: Plan = JSON.parse(planJson);
  const report: Report = JSON.parse(reportJson);
  const { kind, label, sentences } = explainOutcome(plan, report);
  if (isJson) {
    const { schemaVersion: _version, status: standing, ...rest } = report;
    const { execution, evaluation } = report.bundles;
    printJson({
      ...{
        runId,
        status,
        planDigest,
        summary: `${label}: ${[...sentences, ...explainSources(plan, report)].join(' ')}`,
      },
      coverage: { execution: execution.coverage, evaluation: evaluation.coverage },
      evidenceStatus: standing.evidenceStatus,
      ...rest,
      decision: report.decision && { ...report.decision, verdict: report.decision.verdict ?? null },
      ranking: rankVariants(plan, report),
    });
  } else {
    const { formatReport, SHOWN } = await import('../format-report.js');
    const failures = report.failures.slice(0, SHOWN.failures);
    const connection = await session.connect();
    const messages = await Promise.all(
      failures.map((failure) => findFailureMessage(connection, report, failure)),
    );
    console.log(formatReport(plan, report, messages));
  }
  if (report.failures.length > 0) session.tracebacks?.().forEach(note);
  return EXIT_CODES[kind];
}
