import { isObject, type Json } from '../../../../schemas/json.js';
import { TRACE_VERSION } from '../../../../schemas/trace.js';
import { countOf } from '../../../views/numbers.js';
import { Badge, dotted } from '../ui/layout.js';
import { Content, Folded } from '../ui/values.js';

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
