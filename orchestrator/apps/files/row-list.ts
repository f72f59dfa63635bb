import { refuse } from '../../../schemas/errors.js';
import { isObject, type Json } from '../../../schemas/json.js';
import { suggest } from '../../../schemas/validate.js';
import type { Document } from './document.js';
import { requireNoCriteria } from './rows.js';

interface RowList {
  rows: Json[];
  path: string[];
  /** The keys beside the rows, which nothing reads. */
  otherKeys: string[];
}

/** The rows of a document: all of it, or the list under one of its keys. A sample set has none. */
export function findRows({ value, locate }: Document, rowsKey?: string): RowList | undefined {
  if (!isObject(value)) {
    if (rowsKey) refuse(['dataset', 'rowsKey'], 'does not apply to a file that has no keys; remove it');
    return { rows: [value ?? []].flat(), path: [], otherKeys: [] };
  }
  if (!rowsKey && isSampleSet(value.schemaVersion, value.samples)) return undefined;
  const lists = Object.entries(value).flatMap(([key, rows]) =>
    Array.isArray(rows) && rows.some(isObject) ? [{ key, rows }] : [],
  );
  const keys = lists.map(({ key }) => key);
  try {
    const [list, another] = lists.filter(({ key }) => key === (rowsKey ?? key));
    if (another) refuse([], `has lists under "${keys.join('", "')}"; name one in dataset.rowsKey`);
    if (lists.length === 0)
      refuse(
        [],
        'holds no list of rows; write a list such as [{"input": "..."}], alone or under a top-level key',
      );
    if (!list)
      refuse(
        [],
        `has no rows under "${rowsKey}", which dataset.rowsKey names; ${suggest(rowsKey ?? '', keys)}`,
      );
    const otherKeys = Object.keys(value).filter((key) => key !== list.key);
    for (const key of otherKeys) requireNoCriteria(value[key], key);
    return { rows: list.rows, path: [list.key], otherKeys };
  } catch (error) {
    throw locate(error);
  }
}

/** A set that lacks its version must not pass for rows, whose fields mean other things. */
const isSampleSet = (version?: Json, samples?: Json) =>
  String(version).startsWith('omk.') ||
  (Array.isArray(samples) &&
    (version !== undefined ||
      samples.some((sample) => isObject(sample) && isObject(sample.input) && 'inputKind' in sample.input)));
