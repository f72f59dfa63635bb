import type { Path } from '../../../schemas/errors.js';
import type { Json } from '../../../schemas/json.js';
import { findJsonLine, parseJsonText } from './json-text.js';
import { type Place, placeIssues } from './place.js';
import { MIB, readText, typeOf } from './text-file.js';

const MAX_JSON_BYTES = 256 * MIB;
const MAX_JSON_VALUES = 5_000_000;
const MAX_YAML_BYTES = 16 * MIB;
const ADVICE = 'keep a large dataset in a JSONL file';

export interface Document {
  value: Json;
  /** The line of a value, or of the nearest value above it that exists. Slow: keep it for errors. */
  placeOf(path: Path): Place;
  /** The error to throw instead: an `InputError` gains file and line, and any other is unchanged. */
  locate(error: unknown): unknown;
}

/** `isData` and `isLabel` are those of `parseYamlText`. */
interface DocumentOptions {
  encoding?: string;
  isData?(path: Path): boolean;
  isLabel?(path: Path): boolean;
}

/** Reads a `.json` file as JSON and any other as YAML, refusing whatever JSON cannot hold exactly. */
export async function readDocument(file: string, options: DocumentOptions = {}): Promise<Document> {
  const { value, lineOf } = await (typeOf(file) === 'json' ? readJson : readYaml)(file, options);
  const placeOf = (path: Path) => ({ file, line: lineOf(path), path });
  return {
    value,
    placeOf,
    locate: (error) => placeIssues(error, (path) => (path.length ? placeOf(path) : { file })),
  };
}

async function readJson(file: string, { encoding, isLabel }: DocumentOptions) {
  const text = await readText(file, MAX_JSON_BYTES, ADVICE, encoding);
  return {
    value: parseJsonText(text, file, 1, isLabel, MAX_JSON_VALUES),
    lineOf: (path: Path) => findJsonLine(text, path),
  };
}

async function readYaml(file: string, { encoding, isData, isLabel }: DocumentOptions) {
  const { parseYamlText } = await import('./yaml-text.js');
  return parseYamlText(await readText(file, MAX_YAML_BYTES, ADVICE, encoding), file, isData, isLabel);
}
