import { asText, isObject, tryParseJson } from '../../../schemas/json.js';
import { must } from '../../core/plan/checks.js';
import { createColumnMap, fold } from './columns.js';
import { readCsv } from './csv.js';
import type { Place } from './place.js';
import { refuseAt } from './place.js';
import { fitToHeader, type TableRow } from './table.js';
import { readLines, typeOf } from './text-file.js';

export interface LabelRow {
  line: number;
  itemId: string;
  value: string;
}

const COLUMNS = ['itemId', 'label'];

/** Reads the ids and labels of a filled-in file. Its other columns may be anything. */
export async function readLabels(file: string): Promise<LabelRow[]> {
  const type = typeOf(file);
  if (!['csv', 'tsv', 'txt', 'xlsx', 'jsonl'].includes(type))
    refuseAt({ file }, 'is of an unknown kind; save it as CSV, TSV, xlsx or JSONL');
  const rows: LabelRow[] = [];
  for await (const row of type === 'jsonl' ? readObjects(file) : readTable(file)) rows.push(row);
  return rows;
}

/** Where the two columns are. */
function findColumns(names: string[], place: Place): number[] {
  return COLUMNS.map((column) => {
    const found = names.flatMap((name, at) => (fold(name) === fold(column) ? at : []));
    if (found.length !== 1) refuseAt(place, `needs exactly one "${column}", as in the exported file`);
    return must(found[0]);
  });
}

async function* readTable(file: string): AsyncGenerator<LabelRow> {
  // Ids and labels are ASCII, and this encoding reads any bytes that a spreadsheet wrote around them.
  const options = {
    map: createColumnMap({ input: 'itemId', expected: 'label' }, true),
    encoding: 'windows-1252',
  };
  const read = typeOf(file) === 'xlsx' ? (await import('./xlsx.js')).readXlsx : readCsv;
  let columns: number[] | undefined;
  for await (const { line, cells } of fitToHeader(file, padded(read(file, options)), options)) {
    const [itemId = '', value = ''] = columns?.map((at) => cells[at]) ?? [];
    if (columns) yield { line, itemId, value };
    columns ??= findColumns(cells, { file, line });
  }
}

/** Some spreadsheets leave off an empty last cell, which is where a skipped item's label would be. */
async function* padded(rows: AsyncIterable<TableRow>): AsyncGenerator<TableRow> {
  let width = 0;
  for await (const { line, cells } of rows) {
    width ||= cells.length;
    yield { line, cells: cells.length === width - 1 ? [...cells, ''] : cells };
  }
}

async function* readObjects(file: string): AsyncGenerator<LabelRow> {
  let line = 0;
  for await (const texts of readLines(file)) {
    for (const text of texts) {
      line++;
      if (!text.trim()) continue;
      const row = tryParseJson(text);
      if (!isObject(row))
        refuseAt({ file, line }, 'is not a JSON object; write one on each line', 'invalid-syntax');
      const values = Object.values(row);
      const [itemId = '', value = ''] = findColumns(Object.keys(row), { file, line }).map((at) =>
        asText(values[at] ?? ''),
      );
      yield { line, itemId, value };
    }
  }
}
