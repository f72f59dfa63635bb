import { viewReuse } from '../../../views/reuse.js';
import { Shares } from '../charts/shares.js';
import { Card } from '../ui/layout.js';
import { ToRun } from './links.js';
import type { Reported } from './run-data.js';

export function Reuse({ plan, report }: Reported) {
  const reuse = viewReuse(plan, report);
  if (!reuse) return null;
  return (
    <Card title="Reused calls" note="A reused call was not made again, and cost nothing this time">
      {reuse.parts.map(({ label, reused, made }) => (
        <Shares
          key={label}
          name={label}
          shares={[
            { label: 'reused', count: reused, tone: 'plain' },
            { label: 'made', count: made, tone: 'live' },
          ]}
        />
      ))}
      <ul className="list">
        {reuse.sources.map(({ runId, note }) => (
          <li key={runId} className="name">
            Run <ToRun runId={runId} /> <span className="muted">made {note}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
