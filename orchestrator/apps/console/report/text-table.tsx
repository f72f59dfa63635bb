import { Table } from '../ui/layout.js';

/** A view's table, in which a heading that starts with ">" is that of a column of numbers. */
export function TextTable({ headings, rows }: { headings: string[]; rows: string[][] }) {
  return (
    <Table headings={headings}>
      {rows.map((cells) => (
        <tr key={cells.join()}>
          {headings.map((heading, at) => (
            <td key={heading} className={heading.startsWith('>') ? 'number' : undefined}>
              {cells[at]}
            </td>
          ))}
        </tr>
      ))}
    </Table>
  );
}
