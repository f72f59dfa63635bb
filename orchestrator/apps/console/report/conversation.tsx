import type { Json } from '../../../../schemas/json.js';
import { type Conversation, readConversation, speakerOf } from '../../../views/conversation.js';
import { countOf } from '../../../views/numbers.js';
import { Badge, dotted } from '../ui/layout.js';
import { Content, Folded } from '../ui/values.js';

/** Chat messages as a conversation, and any other value as it is. */
export function Said({ value }: { value: Json }) {
  const conversation = readConversation(value);
  return conversation ? <Messages {...conversation} value={value} /> : <Content value={value} />;
}

export function TraceView({ trace }: { trace: Json }) {
  const conversation = readConversation(trace);
  if (!conversation) return <Folded label="Trace" value={trace} />;
  const { messages } = conversation;
  const calls = messages.flatMap((message) => message.calls);
  return (
    <details>
      <summary>
        {dotted('Trace', countOf(messages.length, 'message'), countOf(calls.length, 'tool call'))}
      </summary>
      <Messages {...conversation} value={trace} />
    </details>
  );
}

const FAILED = <Badge tone="fault">did not succeed</Badge>;

function Messages({ messages, rest, value }: Conversation & { value: Json }) {
  const others = Object.keys(rest);
  return (
    <>
      <ol className="conversation" aria-label="Conversation">
        {messages.map((message, at) => (
          <li key={at} data-role={message.role}>
            <small>
              {speakerOf(message)} {message.hasFailed && FAILED}
            </small>
            {message.parts.map((part, index) => (
              <Content key={index} value={part} />
            ))}
            {message.calls.map(({ name, arguments: given, result, hasFailed }, index) => (
              <div key={index} className="tool-call">
                <span>
                  <span className="muted">calls</span> <code>{name}</code> {hasFailed && FAILED}
                </span>
                {given !== undefined && <Content value={given} />}
                {result !== undefined && <Folded label="Result" value={result} />}
              </div>
            ))}
          </li>
        ))}
      </ol>
      <Folded label={others.length > 0 ? `As JSON, with ${others.join(', ')}` : 'As JSON'} value={value} />
    </>
  );
}
