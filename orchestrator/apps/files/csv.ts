import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { MAX_VALUES } from '../../../schemas/value-count.js';
import { refuseValues } from './json-text.js';
import { refuseAt } from './place.js';
import { MAX_TITLE_LINES, type TableOptions, type TableRow, widthOf } from './table.js';
import { MAX_ROW_SIZE, MIB, readChunks, typeOf } from './text-file.js';

const DELIMITERS = [',', ';', '\t', '|'];

const QUOTING = 'put the whole cell in double quotes, and double each quote inside it';
const PROBLEMS: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: `opens a quote that never closes; ${QUOTING}`,
  CSV_MAX_RECORD_SIZE: `is longer than ${MAX_ROW_SIZE / MIB} MiB; shorten it, or close its quote`,
};

const MERGED_ROWS = `opens a quote that runs into later rows; if the quote is part of the text, ${QUOTING}. If those lines are one cell, save the file as CSV`;

/** Yields each row that is not blank, from the header on. No cell is read as a number. */
export async function* readCsv(
  file: string,
  { map, header, encoding }: TableOptions,
): AsyncGenerator<TableRow> {
  const chunks = readChunks(file, encoding);
  const head: string = (await chunks.next()).value ?? '';
  await chunks.return(undefined);
  const isTsv = typeOf(file) === 'tsv';
  const { delimiter, titleLines, isPadded } = header
    ? { delimiter: findDelimiter(head, header.length, isTsv), titleLines: 0, isPadded: false }
    : findHeader(head, map.isInput, isTsv);
  const isTabbed = delimiter === '\t';
  let nextLine = titleLines + 1;
  const parser = parse({
    delimiter,
    record_delimiter: ['\r\n', '\n', '\r'],
    trim: isPadded,
    relax_column_count: true,
    // Most programs that write tabs leave quotes as they are.
    relax_quotes: isTabbed,
    max_record_size: MAX_ROW_SIZE,
    // Empty cells do not count toward that size.
    ignore_last_delimiters: MAX_VALUES + 1,
    on_record(record: string[]) {
      const line = nextLine++;
      if (record.length > MAX_VALUES) refuseValues({ file, line });
      const cells = record.map((cell) => {
        if (!/[\r\n]/.test(cell)) return cell;
        const lines = cell.split(/\r\n?|\n/);
        nextLine += lines.length - 1;
        return lines.join('\n');
      });
      return cells.some((cell) => cell.trim()) ? ({ line, cells } as never) : undefined;
    },
  });
  // A failure of either end surfaces in the loop below.
  pipeline(skipLines(readChunks(file, encoding), titleLines), parser, () => {});

  let names = header;
  try {
    for await (const { line, cells } of parser as AsyncIterable<TableRow>) {
      names ??= cells.map((name) => name.trim());
      if (isTabbed && mayBeSeveralRows(cells, names)) refuseAt({ file, line }, MERGED_ROWS, 'invalid-syntax');
      yield { line, cells };
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    refuseAt(
      { file, line: nextLine },
      PROBLEMS[error.code] ?? `has a stray quote; ${QUOTING}`,
      'invalid-syntax',
    );
  }
}

/**
 * Between tabs, some programs quote a cell that has line breaks, and others write a text's own quotes bare.
 * A record is in doubt if its quote was not closed properly, or if its lines would be whole rows without it.
 */
function mayBeSeveralRows(cells: string[], names: string[]): boolean {
  const broken = cells.filter((cell) => cell.includes('\n'));
  if (broken.length === 0) return false;
  if (broken.some((cell) => cell.startsWith('"') && cell.includes('\t'))) return true;
  const width = widthOf(names);
  // A spreadsheet pads the header and each row alike with empty columns.
  const lines = cells
    .filter((_, at) => at < width || at >= names.length)
    .join('\t')
    .split('\n');
  return [lines[0], lines.at(-1)].every((line = '') => line.split('\t').length >= width);
}

/** With no header to show it, the separator is the one that gives the first row its width. */
function findDelimiter(head: string, width: number, isTsv: boolean): string {
  if (isTsv) return '\t';
  const [first = ''] = head.replace(/"[^"]*"/g, '""').match(/.*\S.*/) ?? [];
  const fitting = DELIMITERS.find(
    (delimiter) => first.includes(delimiter) && first.split(delimiter).length === width,
  );
  return fitting ?? ',';
}

/** The header is the first line that names an input column, where only titles stand above it. */
function findHeader(head: string, isInput: (name: string) => boolean, isTsv: boolean) {
  const lines = head.split(/\r\n?|\n/, MAX_TITLE_LINES);
  const split = (line: string, delimiter: string) =>
    line.split(delimiter).map((cell) => cell.replaceAll('"', ''));
  const widest = (line: string) => DELIMITERS.toSorted((a, b) => line.split(b).length - line.split(a).length);
  const isTitle = (line: string, delimiter: string) =>
    line.startsWith('#') || split(line, delimiter).filter((cell) => cell.trim()).length <= 1;

  const delimiterOf = (line: string) =>
    widest(line).find((candidate) => split(line, candidate).some(isInput));
  const isWideHeader = (line = '') => {
    const delimiter = delimiterOf(line);
    return delimiter !== undefined && !line.startsWith('"') && !isTitle(line, delimiter);
  };

  for (const [titleLines, line] of lines.entries()) {
    const delimiter = delimiterOf(line);
    if (!delimiter) continue;
    // A title can be "Prompt" too.
    if (isTitle(line, delimiter) && isWideHeader(lines.slice(titleLines + 1).find((next) => next.trim())))
      continue;
    const isAlone = !line.includes(delimiter);
    if (!lines.slice(0, titleLines).every((title) => (isAlone ? !title.trim() : isTitle(title, delimiter))))
      break;
    // Spaces after the header's separators show a file typed by hand, whose cells are padded too.
    const isPadded = line.includes(`${delimiter} `);
    return { delimiter: isAlone && isTsv ? '\t' : delimiter, titleLines, isPadded };
  }
  return { delimiter: widest(lines.find((line) => line.trim()) ?? '')[0], titleLines: 0, isPadded: false };
}

/** Titles lie within the first chunk, and need not be valid CSV. */
async function* skipLines(chunks: AsyncIterable<string>, count: number): AsyncGenerator<string> {
  let titles: RegExp | undefined = new RegExp(`^(?:[^\\r\\n]*(?:\\r\\n?|\\n)){${count}}`);
  for await (const chunk of chunks) {
    yield titles ? chunk.replace(titles, '') : chunk;
    titles = undefined;
  }
}
