import { isObject, type Json } from '../../../schemas/json.js';
import type { Attempt, CallRecord } from '../../../schemas/record.js';
import type { Trace } from '../../../schemas/trace.js';
import { countOf, formatDuration } from '../../presentation/numbers.js';
import { Badge, dotted } from '../ui/layout.js';
import { Content, Folded } from '../ui/values.js';
import { formatCost } from './calls.js';

const TRACE_VERSION: Trace['schemaVersion'] = 'omk.source-neutral-trace/v2';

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
        formatDuration(durationMs),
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

export function TraceView({ trace }: { trace: Json }) {
  const { schemaVersion, turns, toolCalls } = isObject(trace) ? trace : {};
  if (schemaVersion !== TRACE_VERSION || !Array.isArray(turns) || !Array.isArray(toolCalls))
    return <Folded label="Trace" value={trace} />;
  return (
    <details>
      <summary>
        {dotted('Trace', countOf(turns.length, 'turn'), countOf(toolCalls.length, 'tool call'))}
      </summary>
      <ul className="list">
        {turns.filter(isObject).map(({ role, content = null }, at) => (
          <li key={at}>
            <span className="muted">{String(role)}</span>
            <Content value={content} />
          </li>
        ))}
        {toolCalls.filter(isObject).map(({ tool, input = null, output = null, success }, at) => (
          <li key={at}>
            <code>{String(tool)}</code> {!success && <Badge tone="fault">did not succeed</Badge>}
            <Content value={input} />
            <Folded label="Result" value={output} />
          </li>
        ))}
      </ul>
      <Folded label="As JSON" value={trace} />
    </details>
  );
}
