import stringWidth from 'string-width';
import { paint, printable, type Style } from './terminal.js';

export interface TableRow {
  cells: string[];
  style?: Style;
}

/** A heading that starts with ">" aligns its column to the right. Columns with no content are left out. */
export function formatTable(headings: string[], rows: (TableRow | string[])[]): string {
  const body = rows.map((row): TableRow => (Array.isArray(row) ? { cells: row } : row));
  const all = [
    { cells: headings.map((heading) => heading.replace(/^>/, '')), style: 'dim' as const },
    ...body,
  ];
  const widthOf = (cell = '') => stringWidth(printable(cell));
  const columns = headings
    .map((heading, at) => ({
      at,
      isRight: heading.startsWith('>'),
      width: all.reduce((widest, { cells }) => Math.max(widest, widthOf(cells[at])), 0),
    }))
    .filter(({ at }) => body.some(({ cells }) => cells[at]));
  return all
    .map(({ cells, style }) => {
      const padded = columns.map(({ at, isRight, width }) => {
        const padding = ' '.repeat(width - widthOf(cells[at]));
        return isRight ? padding + (cells[at] ?? '') : (cells[at] ?? '') + padding;
      });
      return paint(padded.join('  ').trimEnd(), style);
    })
    .join('\n');
}
