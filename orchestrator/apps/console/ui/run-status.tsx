import type { Run } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { formatCount } from '../../../views/numbers.js';
import { labelRun } from '../../../views/outcome.js';
import { pathTo } from '../paths.js';
import { useMayOpen } from '../roles.js';
import { Badge, dotted } from './layout.js';
import { toneOf } from './tone.js';

export function RunBadge({ run }: { run: Run }) {
  const { label, kind } = labelRun(run);
  return (
    <Badge tone={kind ? toneOf(kind, run.decisionStatus !== undefined) : 'live'}>{label.toLowerCase()}</Badge>
  );
}

export function RunProgress({ run: { progress, finishTime } }: { run: Run }) {
  if (!progress) return null;
  const { completed, total, failed } = progress;
  const isWhole = finishTime && completed === total;
  return (
    <span className="row">
      {!finishTime && <progress aria-label="Trials done" value={completed} max={total} />}
      {dotted(
        isWhole ? formatCount(total) : `${formatCount(completed)} of ${formatCount(total)}`,
        failed > 0 && `${formatCount(failed)} failed`,
      )}
    </span>
  );
}

export function RunLink({ runId }: { runId: string }) {
  // An auditor sees a run's journal, and not its results.
  const mayOpen = useMayOpen();
  const view = !mayOpen('run') && mayOpen('audit') ? 'audit' : 'run';
  return <a href={pathTo(view, { run: runId })}>{runId}</a>;
}
