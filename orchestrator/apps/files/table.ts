// What holds for a table of text cells, whether it is CSV or a sheet.
import { type ColumnMap, fold, isDefaultInput } from './columns.js';
import { refuseAt } from './place.js';

export const MAX_TITLE_LINES = 20;

export interface TableRow {
  line: number;
  cells: string[];
}

export interface TableOptions {
  map: ColumnMap;
  /** The names of the columns, if the file has none. */
  header?: string[];
  encoding?: string;
  sheet?: string;
}

export const widthOf = (names: string[]) => names.findLastIndex(Boolean) + 1;

/** Yields the names of the columns, and then each row's cells under them. */
export async function* fitToHeader(
  file: string,
  rows: AsyncIterable<TableRow>,
  { map, header }: TableOptions,
): AsyncGenerator<TableRow> {
  let names: string[] | undefined;
  for await (const { line, cells } of rows) {
    if (!names) {
      names = (header ?? cells).map((name) => name.trim());
      yield { line, cells: names.filter(Boolean) };
      if (!header) continue;
      const at = names.findIndex(map.isInput);
      const input = cells[at] ?? '';
      if (isDefaultInput(input) || fold(input) === fold(names[at] ?? ''))
        refuseAt({ file, line }, 'is a header; remove dataset.header, and map its names in dataset.columns');
    }
    const fault = faultOf(cells, names, map);
    if (fault) refuseAt({ file, line }, fault);
    yield { line, cells: cells.filter((_, at) => names?.[at]) };
  }
}

function faultOf(cells: string[], names: string[], map: ColumnMap): string | undefined {
  const width = widthOf(names);
  if (cells.length < width)
    return `has ${cells.length} of the header's ${width} cells; add the missing ones, even if empty`;
  // A data frame writes its index first, with no name, and may start in any column.
  const first = names.findIndex(Boolean);
  const isIndex = (cell: string, at: number) => at < first && (map.ignoresOthers || /^\s*\d+$/.test(cell));
  const stray = cells.findIndex((cell, at) => !names[at] && cell.trim() && !isIndex(cell, at));
  if (stray >= 0)
    return `has text in column ${stray + 1}, which has no header; name the column, or quote a cell that holds the separator`;
  if (names.every((name, at) => name.toLowerCase() === (cells[at] ?? '').trim().toLowerCase()))
    return 'repeats the header; remove it';
}
