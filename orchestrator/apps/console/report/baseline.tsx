import { viewBaseline } from '../../../views/baseline.js';
import { LevelsChart } from '../charts/levels.js';
import { Shares } from '../charts/shares.js';
import { Capped } from '../ui/capped.js';
import { Card } from '../ui/layout.js';
import { ToRun } from './links.js';
import type { Reported } from './run-data.js';

const OPEN_METRICS = 6;

export function Baseline({ plan, report }: Reported) {
  const baseline = viewBaseline(plan, report);
  if (!baseline) return null;
  const { runId, rows, metrics, caveat } = baseline;
  return (
    <Card
      title="Baseline"
      note={
        <>
          Run <ToRun runId={runId} />
        </>
      }
    >
      <Shares
        name="Rows"
        shares={[
          { label: 'only in the baseline', count: rows.removed, tone: 'plain' },
          { label: 'in both', count: rows.paired, tone: 'live' },
          { label: 'only in this run', count: rows.added, tone: 'unsure' },
        ]}
      />
      <Capped items={metrics} shown={OPEN_METRICS} noun="metric">
        {(some) => (
          <div className="figures">
            {some.map(({ name, isLowerBetter, sides }) => (
              <figure key={name}>
                <figcaption className="name">
                  <b>{name}</b> {isLowerBetter && <span className="muted">lower is better</span>}
                </figcaption>
                <LevelsChart label={`The baseline and this run on ${name}`} sides={sides} />
              </figure>
            ))}
          </div>
        )}
      </Capped>
      {caveat && <small>{caveat}</small>}
    </Card>
  );
}
