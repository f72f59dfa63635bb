import { type TallyView, viewTallies } from '../../../views/tallies.js';
import { Shares } from '../charts/shares.js';
import { Capped } from '../ui/capped.js';
import { Card, Table } from '../ui/layout.js';
import { ToSamples } from './links.js';
import type { Reported } from './run-data.js';
import { TextTable } from './text-table.js';

/** As many as the stylesheet has. */
const SHADES = 4;
const OPEN_TABLES = 6;

export function Tallies({ plan, report }: Reported) {
  const tallies = viewTallies(plan, report, Infinity);
  if (tallies.length === 0) return null;
  return (
    <Capped items={tallies} shown={OPEN_TABLES} noun="table">
      {(some) => (
        <div className="stack">
          {some.map((tally) => (
            <Tally key={tally.title} {...tally} />
          ))}
        </div>
      )}
    </Capped>
  );
}

function Tally(tally: TallyView) {
  return (
    <Card
      title={tally.title}
      note={tally.shares && 'Rows: expected · columns: answered · stronger: more of the row'}
    >
      {tally.verdicts?.map(({ variantId, wins, ties, losses }) => (
        <Shares
          key={variantId}
          name={variantId}
          shares={[
            { label: 'won', count: wins, tone: 'live' },
            { label: 'tied', count: ties, tone: 'plain' },
            { label: 'lost', count: losses, tone: 'unsure' },
          ]}
        />
      ))}
      {tally.shares ? <Matrix {...tally} /> : <TextTable {...tally} />}
    </Card>
  );
}

function Matrix({ headings, rows, scopes, shares }: TallyView) {
  return (
    <div className="matrix">
      <Table headings={headings}>
        {rows.map((cells, row) => (
          <tr key={cells[0]}>
            {cells.map((text, at) => {
              const [scope, share] = [scopes[row]?.[at], shares?.[row]?.[at]];
              const tone = scope?.predicted === scope?.expected ? 'live' : 'bad';
              const shade = share === undefined ? '' : `${tone} shade-${Math.ceil(share * SHADES)}`;
              return (
                <td key={at} className={at === 0 ? 'name' : `number ${shade}`}>
                  <ToSamples scope={scope}>{text}</ToSamples>
                </td>
              );
            })}
          </tr>
        ))}
      </Table>
    </div>
  );
}
