import { pipeline } from 'node:stream';
import { CsvError, parse } from 'csv-parse';
import { refuseAt } from './place.js';
import { MAX_ROW_SIZE, MIB, readChunks } from './text-file.js';

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_TITLE_LINES = 20;

const QUOTING = 'put the whole cell in double quotes, and double each quote inside it';
const PROBLEMS: Record<string, string> = {
  CSV_QUOTE_NOT_CLOSED: `opens a quote that never closes; ${QUOTING}`,
  CSV_MAX_RECORD_SIZE: `is longer than ${MAX_ROW_SIZE / MIB} MiB; shorten it, or close its quote`,
};

const MERGED_ROWS = `opens a quote that runs into later rows; if the quote is part of the text, ${QUOTING}. If those lines are one cell, save the file as CSV`;

export interface TableRow {
  line: number;
  cells: string[];
}

/** Yields the header and then each row that is not blank, all of one width. No cell is read as a number. */
export async function* readTable(file: string, isInput: (name: string) => boolean): AsyncGenerator<TableRow> {
  const { delimiter, titleLines, isPadded } = await findHeader(file, isInput);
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
    on_record(record: string[]) {
      const line = nextLine++;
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
  pipeline(skipLines(readChunks(file), titleLines), parser, () => {});

  let header: string[] | undefined;
  try {
    for await (const { line, cells } of parser as AsyncIterable<TableRow>) {
      const names = header ?? cells.map((name) => name.trim());
      if (isTabbed && mayBeSeveralRows(cells, names)) refuseAt({ file, line }, MERGED_ROWS, 'invalid-syntax');
      checkRow(cells, names, header !== undefined, (message) => refuseAt({ file, line }, message));
      yield { line, cells: (header ? cells : names).filter((_, at) => names[at]) };
      header = names;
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

const widthOf = (names: string[]) => names.findLastIndex(Boolean) + 1;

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

function checkRow(cells: string[], names: string[], isData: boolean, fail: (message: string) => never): void {
  if (!isData) return;
  const width = widthOf(names);
  if (cells.length < width)
    fail(`has ${cells.length} of the header's ${width} cells; add the missing ones, even if empty`);
  const stray = cells.findIndex((cell, at) => !names[at] && cell.trim());
  if (stray >= 0)
    fail(
      `has text in column ${stray + 1}, which has no header; name the column, or quote a cell that holds the separator`,
    );
  if (names.every((name, at) => name.toLowerCase() === (cells[at] ?? '').trim().toLowerCase()))
    fail('repeats the header; remove it');
}

/** The header is the first line that names an input column, where only titles stand above it. */
async function findHeader(file: string, isInput: (name: string) => boolean) {
  const chunks = readChunks(file);
  const head: string = (await chunks.next()).value ?? '';
  await chunks.return(undefined);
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
    return { delimiter: isAlone && /\.tsv$/i.test(file) ? '\t' : delimiter, titleLines, isPadded };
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
