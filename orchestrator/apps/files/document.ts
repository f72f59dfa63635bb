import { extname } from 'node:path';
import type { Path } from '../../../schemas/errors.js';
import type { Json } from '../../../schemas/json.js';
import { findJsonLine, parseJsonText } from './json-text.js';
import { type Place, placeIssues } from './place.js';
import { MIB, readText } from './text-file.js';

const MAX_JSON_BYTES = 256 * MIB;
const MAX_YAML_BYTES = 16 * MIB;
const ADVICE = 'keep a large dataset in a JSONL file';

export interface Document {
  value: Json;
  /** The line of a value, or of the nearest value above it that exists. Slow: keep it for errors. */
  placeOf(path: Path): Place;
  /** The error to throw instead: an `InputError` gains file and line, and any other is unchanged. */
  locate(error: unknown): unknown;
}

/**
 * Reads a `.json` file as JSON and any other as YAML, refusing whatever JSON cannot hold exactly.
 * `isData` is that of `parseYamlText`.
 */
export async function readDocument(file: string, isData?: (path: Path) => boolean): Promise<Document> {
  const { value, lineOf } = await (extname(file).toLowerCase() === '.json'
    ? readJson(file)
    : readYaml(file, isData));
  const placeOf = (path: Path) => ({ file, line: lineOf(path), path });
  return {
    value,
    placeOf,
    locate: (error) => placeIssues(error, (path) => (path.length ? placeOf(path) : { file })),
  };
}

async function readJson(file: string) {
  const text = await readText(file, MAX_JSON_BYTES, ADVICE);
  return { value: parseJsonText(text, file), lineOf: (path: Path) => findJsonLine(text, path) };
}

async function readYaml(file: string, isData?: (path: Path) => boolean) {
  const { parseYamlText } = await import('./yaml-text.js');
  return parseYamlText(await readText(file, MAX_YAML_BYTES, ADVICE), file, isData);
}
