import type { StageUsage } from '../../../../schemas/report.js';
import { viewCalls } from '../../../views/calls.js';
import { formatCount, formatDuration } from '../../../views/numbers.js';
import { type Total, viewUsage } from '../../../views/usage.js';
import { Card, dotted, Table } from '../ui/layout.js';
import type { Reported } from './run-data.js';

const HEADINGS = [
  'Variant',
  '>Succeeded',
  '>Median',
  '>p95',
  '>Tokens in',
  '>Tokens out',
  '>All tokens',
  '>Cost',
];

export function Calls({ plan, report }: Reported) {
  const { evaluationUsage, bundles } = report;
  const { variants, rest, scoringNote } = viewCalls(plan, report);
  const scoring = bundles.evaluation.coverage;
  return (
    <Card title="Calls" note="Latency is that of successful attempts">
      <Table headings={HEADINGS}>
        {variants.map(
          ({ variantId, coverage: { planned, succeeded, failed }, latencyMs, rateLimitedMs, usage }) => (
            <tr key={variantId}>
              <td>
                {variantId}
                {rateLimitedMs && <small>waited {formatDuration(rateLimitedMs)} for a rate limit</small>}
              </td>
              <Coverage planned={planned} succeeded={succeeded} failed={failed} rest={rest} />
              <td className="number">{latencyMs ? formatDuration(latencyMs.p50) : 'none'}</td>
              <td className="number">{latencyMs ? formatDuration(latencyMs.p95) : 'none'}</td>
              <Usage {...usage} />
            </tr>
          ),
        )}
        {evaluationUsage.attempts > 0 && (
          <tr>
            <td className="muted">Scoring{scoringNote && <small>{scoringNote}</small>}</td>
            <Coverage
              planned={scoring.planned}
              succeeded={scoring.completed}
              failed={scoring.failed}
              rest={rest}
            />
            <td colSpan={2} />
            <Usage {...evaluationUsage} />
          </tr>
        )}
      </Table>
    </Card>
  );
}

function Coverage({
  planned,
  succeeded,
  failed,
  rest,
}: Record<'planned' | 'succeeded' | 'failed', number> & { rest: string }) {
  const left = planned - succeeded - failed;
  return (
    <td className="number">
      {formatCount(succeeded)} of {formatCount(planned)}
      <small>
        {dotted(
          failed > 0 && `${formatCount(failed)} failed`,
          left > 0 && `${formatCount(left)} ${rest.toLowerCase()}`,
        )}
      </small>
    </td>
  );
}

function Usage(usage: StageUsage) {
  const { inputTokens, outputTokens, tokens, cost } = viewUsage(usage);
  return (
    <>
      <TotalCell total={inputTokens} />
      <TotalCell total={outputTokens} />
      <TotalCell total={tokens} />
      <TotalCell total={cost} />
    </>
  );
}

function TotalCell({ total }: { total?: Total }) {
  if (!total) return <td className="number muted">not reported</td>;
  return (
    <td className="number">
      {total.text}
      {total.basis && <small>{total.basis}</small>}
    </td>
  );
}
