import type { Run } from '../../../../proto/gen/evalmesh/v1/run_service_pb.js';
import { blocksRelease } from '../../../core/analysis/standing.js';
import { formatCount } from '../../../views/numbers.js';
import { pathTo } from '../paths.js';
import { Badge, dotted, type Tone } from './layout.js';

function describe({ status, finishTime, decisionStatus, verdict, progress }: Run): [string, Tone] {
  if (!finishTime) return [status, 'live'];
  if (status !== 'completed') return [status.replace('-', ' '), 'fault'];
  if (decisionStatus === undefined) return progress?.failed ? ['incomplete', 'fault'] : [status, 'plain'];
  if (decisionStatus !== 'decided' || !verdict) return ['no verdict', 'unsure'];
  return [verdict.toLowerCase(), blocksRelease(verdict) ? 'bad' : 'good'];
}

export function RunBadge({ run }: { run: Run }) {
  const [label, tone] = describe(run);
  return <Badge tone={tone}>{label}</Badge>;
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
  return <a href={pathTo('run', { run: runId })}>{runId}</a>;
}
