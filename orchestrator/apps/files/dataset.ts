import { statSync } from 'node:fs';
import { dirname, extname } from 'node:path';
import type { Requirements } from '../../../schemas/controls.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import type { Cohort, Sample } from '../../../schemas/sample.js';
import { MAX_SAMPLES } from '../../store/sample-file.js';
import { type Columns, createColumnMap } from './columns.js';
import { type Document, readDocument } from './document.js';
import { parseJsonText } from './json-text.js';
import { type Place, placeIssues, refuseAt } from './place.js';
import { createRowCompiler } from './rows.js';
import { isInlineData } from './sample-data.js';
import { onPath, readLines } from './text-file.js';

export interface DatasetOptions {
  /** Which column or key holds what, as in a contract's `dataset.columns`. */
  columns?: Columns;
  /** The columns that `recorded` variants name. */
  recorded?: string[];
  /** The project's directory, from which a sample set may read mock replies. Default: the file's own. */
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

/** Reads JSONL, CSV and TSV as streams, and a list of rows or a sample set whole. */
export function readDataset(
  file: string,
  { columns, recorded, root = dirname(file) }: DatasetOptions = {},
): DatasetReader {
  const lines: number[] = [];
  const reader: DatasetReader = {
    samples: readSamples(),
    analysisCohorts: [],
    ignoredColumns: [],
    placeOf: (index, path) => ({ file, line: lines[index], path }),
  };

  async function* readSamples(): AsyncGenerator<Sample> {
    if (onPath(file, (path) => statSync(path)).isDirectory()) return yield* readSet();
    const type = extname(file).toLowerCase().slice(1);
    if (!/^(jsonl|ndjson|csv|tsv|json|ya?ml)$/.test(type))
      refuseAt({ file }, 'is of no known type; save it as .jsonl, .csv, .tsv, .json or .yaml');
    const map = createColumnMap(columns, type.endsWith('sv'), recorded);
    const isData = (path: Path) =>
      typeof path[0] === 'number' ? map.isData(path.slice(1)) : isInlineData(path);
    const document = /^(json|ya?ml)$/.test(type) ? await readDocument(file, isData) : undefined;
    if (document?.value && !Array.isArray(document.value)) return yield* readSet(document);

    const rows = createRowCompiler(map, columns);
    let line: number | undefined = 0;
    let count = 0;
    const admit = (sample: Sample) => {
      if (++count > MAX_SAMPLES) refuse([], `has over ${MAX_SAMPLES} samples; split it`, 'too-large');
      if (!document) lines.push(line ?? 0);
      return sample;
    };
    let placeInRow = (path: Path): Place => ({ file, line, path });
    try {
      if (document) {
        reader.placeOf = (index, path) => document.placeOf([index, ...path]);
        placeInRow = (path) => document.placeOf([count, ...path]);
        for (const row of [document.value ?? []].flat()) yield admit(rows.compileObject(row));
      } else if (type.endsWith('sv')) {
        const { readTable } = await import('./table.js');
        for await (const row of readTable(file, map.isInput)) {
          const isHeader = line === 0;
          line = row.line;
          if (isHeader) rows.useNames(row.cells);
          else yield admit(rows.compile(row.cells.map((cell) => (cell.trim() ? cell : undefined))));
        }
      } else {
        for await (const batch of readLines(file)) {
          for (const text of batch) {
            line++;
            if (count === 0 && text.startsWith('['))
              refuse([], 'starts a JSON list; rename the file to .json, or write one object per line');
            if (text.trim()) yield admit(rows.compileObject(parseJsonText(text, file, line)));
          }
        }
      }
      placeInRow = (path) => ({ file, path });
      if (count === 0) refuse([], 'holds no samples; add some');
      Object.assign(reader, rows.finish());
    } catch (error) {
      throw placeIssues(error, placeInRow);
    }
  }

  async function* readSet(only?: Document): AsyncGenerator<Sample> {
    const { compileSampleSet, findSetFiles } = await import('./sample-set.js');
    const documents = [];
    for (const path of only ? [file] : findSetFiles(file))
      documents.push({ file: path, document: only ?? (await readDocument(path)) });
    const { entries, requirements } = await compileSampleSet(documents, root);
    if (columns) refuse(['dataset', 'columns'], 'does not apply to a sample set; remove it');
    reader.requires = mergeRequirements(requirements);
    reader.placeOf = (index, path) => entries[index]?.placeOf(path);
    for (const { sample } of entries) yield sample;
  }

  return reader;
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
