import type { ReactNode } from 'react';
import type { SampleScope } from '../../../views/samples.js';
import { Table } from '../ui/layout.js';
import { ToSamples } from './links.js';

interface Props {
  /** One that starts with ">" is that of a column of numbers. */
  headings: string[];
  rows: ReactNode[][];
  /** By row and column. */
  scopes?: (SampleScope | undefined)[][];
  /** The column that holds ids, which may be long. */
  nameColumn?: number;
}

/** A view's table. On a phone, each cell stands under its row's name, with its heading beside it. */
export function TextTable({ headings, rows, scopes, nameColumn = 0 }: Props) {
  return (
    <div className="labelled">
      <Table stacked headings={headings}>
        {rows.map((cells, row) => (
          <tr key={row}>
            {headings.map((heading, at) => (
              <td
                key={heading}
                className={heading.startsWith('>') ? 'number' : at === nameColumn ? 'name' : undefined}
                data-label={at > nameColumn ? heading.replace(/^>/, '') : undefined}
              >
                {cells[at] && <ToSamples scope={scopes?.[row]?.[at]}>{cells[at]}</ToSamples>}
              </td>
            ))}
          </tr>
        ))}
      </Table>
    </div>
  );
}
