import type { StageUsage } from '../../../../schemas/report.js';
import { viewCalls } from '../../../views/calls.js';
import { formatCount, formatDuration } from '../../../views/numbers.js';
import { type Total, viewUsage } from '../../../views/usage.js';
import { Card, Table } from '../ui/layout.js';
import { ToSamples } from './links.js';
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
      <div className="labelled">
        <Table stacked headings={HEADINGS}>
          {variants.map(
            ({ variantId, coverage: { planned, succeeded, failed }, latencyMs, rateLimitedMs, usage }) => (
              <tr key={variantId}>
                <td className="name">
                  {variantId}
                  {rateLimitedMs && <small>waited {formatDuration(rateLimitedMs)} for a rate limit</small>}
                </td>
                <Coverage of="call" variant={variantId} {...{ planned, succeeded, failed, rest }} />
                <td className="number" data-label="Median">
                  {latencyMs ? formatDuration(latencyMs.p50) : 'none'}
                </td>
                <td className="number" data-label="p95">
                  {latencyMs ? formatDuration(latencyMs.p95) : 'none'}
                </td>
                <Usage {...usage} />
              </tr>
            ),
          )}
          {evaluationUsage.attempts > 0 && (
            <tr>
              <td className="muted">Scoring{scoringNote && <small>{scoringNote}</small>}</td>
              <Coverage
                of="scoring"
                planned={scoring.planned - scoring.sourceUnavailable}
                succeeded={scoring.completed}
                failed={scoring.failed}
                rest={rest}
              />
              <td colSpan={2} />
              <Usage {...evaluationUsage} />
            </tr>
          )}
        </Table>
      </div>
    </Card>
  );
}

interface CoverageProps extends Record<'planned' | 'succeeded' | 'failed', number> {
  of: 'call' | 'scoring';
  variant?: string;
  rest: string;
}

function Coverage({ of, variant, planned, succeeded, failed, rest }: CoverageProps) {
  const others = [
    { count: failed, words: 'failed', outcome: `${of}-failed` },
    { count: planned - succeeded - failed, words: rest.toLowerCase(), outcome: `${of}-unfinished` },
  ] as const;
  return (
    <td className="number" data-label="Succeeded">
      <ToSamples scope={{ variant, outcome: `${of}-succeeded` }}>
        {formatCount(succeeded)} of {formatCount(planned)}
      </ToSamples>
      {others.map(
        ({ count, words, outcome }) =>
          count > 0 && (
            <small key={outcome}>
              <ToSamples scope={{ variant, outcome }}>
                {formatCount(count)} {words}
              </ToSamples>
            </small>
          ),
      )}
    </td>
  );
}

function Usage(usage: StageUsage) {
  const { inputTokens, outputTokens, tokens, cost } = viewUsage(usage);
  return (
    <>
      <TotalCell label="Tokens in" total={inputTokens} />
      <TotalCell label="Tokens out" total={outputTokens} />
      <TotalCell label="All tokens" total={tokens} />
      <TotalCell label="Cost" total={cost} />
    </>
  );
}

function TotalCell({ label, total }: { label: string; total?: Total }) {
  return (
    <td className={total ? 'number' : 'number muted'} data-label={label}>
      {total?.text ?? 'not reported'}
      {total?.basis && <small>{total.basis}</small>}
    </td>
  );
}
