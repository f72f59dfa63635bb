import type { Attempt, CallRecord } from '../../../../schemas/record.js';
import { countOf, formatCost, formatDuration } from '../../../views/numbers.js';
import { dotted } from '../ui/layout.js';
import { Folded } from '../ui/values.js';

export function Attempts({ calls }: { calls: CallRecord[] }) {
  const attempts = calls.flatMap(({ attempts }) => attempts);
  const failed = attempts.filter(({ attemptStatus }) => attemptStatus !== 'completed').length;
  return (
    <details>
      <summary>
        {dotted(
          countOf(calls.length, 'call'),
          countOf(attempts.length, 'attempt'),
          failed > 0 && `${failed} failed`,
        )}
      </summary>
      <ul className="list">
        {calls.map(({ callId, stage, attempts, output }) => (
          <li key={callId}>
            <code>{callId}</code>
            {attempts.map((attempt) => (
              <AttemptLine key={attempt.attemptNumber} {...attempt} />
            ))}
            {stage === 'evaluation' && output !== undefined && <Folded label="Reply" value={output} />}
          </li>
        ))}
      </ul>
    </details>
  );
}

function AttemptLine({ attemptNumber, attemptStatus, durationMs, usage = {}, error }: Attempt) {
  const { inputTokens, outputTokens, totalTokens, providerCost } = usage;
  return (
    <blockquote>
      {dotted(
        `Attempt ${attemptNumber} ${attemptStatus}`,
        durationMs !== undefined && formatDuration(durationMs),
        inputTokens !== undefined && `${countOf(inputTokens, 'token')} in`,
        outputTokens !== undefined && `${countOf(outputTokens, 'token')} out`,
        totalTokens !== undefined && `${countOf(totalTokens, 'token')} in all`,
        providerCost && formatCost(providerCost.amount, providerCost.currency),
        error?.code,
        error?.message,
      )}
    </blockquote>
  );
}
