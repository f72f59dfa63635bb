import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { FILE_SETTINGS, type FileSettings } from '../../../schemas/contract.js';
import type { Requirements } from '../../../schemas/controls.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import type { Cohort, Sample } from '../../../schemas/sample.js';
import { MAX_SAMPLES } from '../../store/sample-file.js';
import { createColumnMap } from './columns.js';
import { type Document, readDocument } from './document.js';
import { createImageReader } from './image-file.js';
import { parseJsonText } from './json-text.js';
import { type Place, placeIssues, refuseAt } from './place.js';
import { findRows } from './row-list.js';
import { createRowCompiler } from './rows.js';
import { isInlineData } from './sample-data.js';
import { fitToHeader } from './table.js';
import { checkEncoding, checkGzip, isGzip, onPath, readLines, typeOf } from './text-file.js';

const DOCUMENT = ['columns', 'encoding', 'rowsKey'];
const SEPARATED = ['columns', 'encoding', 'header'];
/** Each type of file, and the settings that apply to it. */
const TYPES = new Map([
  ['jsonl', ['columns', 'encoding']],
  ['ndjson', ['columns', 'encoding']],
  ['json', DOCUMENT],
  ['yaml', DOCUMENT],
  ['yml', DOCUMENT],
  ['csv', SEPARATED],
  ['tsv', SEPARATED],
  ['xlsx', ['columns', 'header', 'sheet']],
  ['parquet', ['columns']],
]);

/** The settings of a contract's `dataset`, and what the rest of a contract would supply. */
export interface DatasetOptions extends FileSettings {
  /** The columns that `recorded` variants name. */
  recorded?: string[];
  /** The project's directory, from which a dataset may read images and mock replies. Default: the file's own. */
  root?: string;
}

export interface DatasetReader {
  /** Can be read once. The other members are complete only after that. */
  samples: AsyncIterable<Sample>;
  analysisCohorts: Cohort[];
  /** The columns that only became annotations. */
  ignoredColumns: string[];
  requires?: Requirements;
  /** Where the user wrote the part at `path` of the sample at `index`. */
  placeOf(index: number, path: Path): Place | undefined;
}

/** Reads JSONL, CSV, TSV and Parquet as streams, and any other file whole. */
export function readDataset(file: string, options: DatasetOptions = {}): DatasetReader {
  const {
    columns,
    encoding,
    header,
    sheet,
    rowsKey,
    recorded,
    imageColumns = [],
    root = dirname(file),
  } = options;
  const lines: number[] = [];
  const reader: DatasetReader = {
    samples: readSamples(),
    analysisCohorts: [],
    ignoredColumns: [],
    placeOf: (index, path) => ({ file, line: lines[index], path }),
  };

  function allowOnly(settings: string[], what: string): void {
    const stray = FILE_SETTINGS.find((setting) => options[setting] && !settings.includes(setting));
    if (stray) refuse(['dataset', stray], `does not apply to ${what}; remove it`);
  }

  async function* readSamples(): AsyncGenerator<Sample> {
    if (encoding) checkEncoding(encoding);
    if (onPath(file, (path) => statSync(path)).isDirectory()) return yield* readSet();
    const type = typeOf(file);
    const settings =
      TYPES.get(type) ??
      refuseAt(
        { file },
        'is of no known type; save it as .jsonl, .csv, .tsv, .json, .yaml, .xlsx or .parquet',
      );
    allowOnly([...settings, 'imageColumns'], `a .${type} file`);
    if (isGzip(file)) {
      if (!settings.includes('encoding')) refuseAt({ file }, `is packed twice; unpack it to a .${type} file`);
      await checkGzip(file);
    }
    const map = createColumnMap(columns, settings.includes('header'), recorded);
    const document =
      settings === DOCUMENT
        ? await readDocument(file, {
            encoding,
            isData: (path) => isInlineData(path) || inRow(path, map.isData),
            isLabel: (path) => inRow(path, map.isLabel),
          })
        : undefined;
    const list = document && findRows(document, rowsKey);
    if (document && !list) return yield* readSet(document);

    const rows = createRowCompiler(map, columns, {
      names: imageColumns,
      read: createImageReader(file, root),
    });
    let line: number | undefined = 0;
    let count = 0;
    const admit = (sample: Sample) => {
      if (++count > MAX_SAMPLES) refuse([], `has over ${MAX_SAMPLES} samples; split it`, 'too-large');
      if (!document) lines.push(line ?? 0);
      return sample;
    };
    let placeInRow = (path: Path): Place => ({ file, line, path });
    try {
      if (list) {
        reader.placeOf = (index, path) => document.placeOf([...list.path, index, ...path]);
        placeInRow = (path) => document.placeOf([...list.path, count, ...path]);
        for (const row of list.rows) yield admit(rows.compileObject(row));
      } else if (map.isTable) {
        const table = { map, header, encoding, sheet };
        const read =
          type === 'xlsx' ? (await import('./xlsx.js')).readXlsx : (await import('./csv.js')).readCsv;
        let isHeader = true;
        for await (const row of fitToHeader(file, read(file, table), table)) {
          line = row.line;
          if (isHeader) rows.useNames(row.cells);
          else yield admit(rows.compile(row.cells.map((cell) => (cell.trim() ? cell : undefined))));
          isHeader = false;
        }
      } else if (type === 'parquet') {
        const { names, values } = await (await import('./parquet.js')).openParquet(file, map);
        rows.useNames(names);
        for await (const row of values) {
          line++;
          yield admit(rows.compile(row));
        }
      } else {
        for await (const batch of readLines(file, encoding)) {
          for (const text of batch) {
            line++;
            if (count === 0 && text.startsWith('['))
              refuse([], 'starts a JSON list; rename the file to .json, or write one object per line');
            if (text.trim()) yield admit(rows.compileObject(parseJsonText(text, file, line, map.isLabel)));
          }
        }
      }
      placeInRow = (path) => ({ file, path });
      if (count === 0) refuse([], 'holds no samples; add some');
      Object.assign(reader, rows.finish());
      reader.ignoredColumns.push(...(list?.otherKeys ?? []));
    } catch (error) {
      throw placeIssues(error, placeInRow);
    }
  }

  async function* readSet(only?: Document): AsyncGenerator<Sample> {
    const { compileSampleSet, findSetFiles } = await import('./sample-set.js');
    const documents = [];
    for (const path of only ? [file] : findSetFiles(file))
      documents.push({ file: path, document: only ?? (await readDocument(path, { encoding })) });
    const { entries, requirements } = await compileSampleSet(documents, root);
    allowOnly(['encoding'], 'a sample set');
    reader.requires = mergeRequirements(requirements);
    reader.placeOf = (index, path) => entries[index]?.placeOf(path);
    for (const { sample } of entries) yield sample;
  }

  return reader;
}

/** Asks about the part of a path that lies within a row of a list, which is the document or under a key of it. */
function inRow(path: Path, ask: (rest: Path) => boolean): boolean {
  const at = path.slice(0, 2).findIndex((key) => typeof key === 'number');
  return at >= 0 && ask(path.slice(at + 1));
}

export function mergeRequirements(all: readonly (Requirements | undefined)[]): Requirements | undefined {
  const entries = (['tools', 'files', 'env', 'preflight'] as const)
    .map((kind) => [kind, [...new Set(all.flatMap((requires) => requires?.[kind] ?? []))]] as const)
    .filter(([, names]) => names.length > 0);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** Reads a whole dataset into memory, as the fields of a `dataset`. */
export async function loadSamples(file: string, options?: DatasetOptions) {
  const reader = readDataset(file, options);
  const samples: Sample[] = [];
  for await (const sample of reader.samples) samples.push(sample);
  const { analysisCohorts, requires } = reader;
  return { samples, ...(analysisCohorts.length > 0 && { analysisCohorts }), ...(requires && { requires }) };
}
