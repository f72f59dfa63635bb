// Turns Parquet's typed values into JSON, with no digit lost or made up.
import { isUtf8 } from 'node:buffer';
import type { FileMetaData, SchemaElement, SchemaTree } from 'hyparquet';
import { isListLike, isMapLike } from 'hyparquet/src/schema.js';
import { type Path, refuse } from '../../../schemas/errors.js';
import type { Json } from '../../../schemas/json.js';
import type { ColumnMap } from './columns.js';
import { toImageUrl } from './image-file.js';
import { parseJsonText } from './json-text.js';

const NANOS = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
const SECOND = 1_000_000_000n;

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
/** The library would put U+FFFD in place of the bytes that are not text. */
const textFromBytes = (bytes?: Uint8Array) => (bytes && isUtf8(bytes) ? decoder.decode(bytes) : bytes);

export const PARSERS = {
  stringFromBytes: textFromBytes,
  jsonFromBytes: textFromBytes,
  dateFromDays: (days: number) => isoOf(BigInt(days) * 86_400n * SECOND).replace(/T.*/, ''),
  timestampFromMilliseconds: (count: bigint) => isoOf(count * NANOS.MILLIS),
  timestampFromMicroseconds: (count: bigint) => isoOf(count * NANOS.MICROS),
  timestampFromNanoseconds: isoOf,
};

function isoOf(nanos: bigint): string {
  const fraction = ((nanos % SECOND) + SECOND) % SECOND;
  const whole = new Date(Number((nanos - fraction) / NANOS.MILLIS)).toISOString().slice(0, -5);
  return whole + `.${String(fraction).padStart(9, '0')}`.replace(/\.?0*$/, '');
}

/** The library would round a decimal to the nearest double. Told nothing, it hands over the digits. */
export function withRawDecimals(metadata: FileMetaData): FileMetaData {
  const schema = metadata.schema.map((element) =>
    element.converted_type === 'DECIMAL'
      ? { ...element, converted_type: undefined, logical_type: undefined }
      : element,
  );
  return { ...metadata, schema };
}

export function createValueReader(map: ColumnMap) {
  /** What JSON cannot hold is left out of an annotation, and refused anywhere else. */
  const unfit = (path: Path, message: string) =>
    map.isLabel(path) && !map.isData(path) ? null : refuse(path, message);

  function read(value: unknown, node: SchemaTree, path: Path): Json {
    if (value === undefined || value === null) return null;
    const { element, children } = node;
    if (element.converted_type === 'DECIMAL' && !Array.isArray(value))
      return decimalOf(value, element.scale ?? 0);
    if (element.logical_type?.type === 'VARIANT')
      return unfit(path, 'is a variant; cast the column to a struct');
    if (Array.isArray(value)) return value.map((item, at) => read(item, itemOf(node), [...path, at]));
    // Hugging Face saves an image with its file's name, which often gives the answer away.
    const isImageStruct = children.map(({ element }) => element.name).join() === 'bytes,path';
    const bytes = isImageStruct ? (value as { bytes: unknown }).bytes : value;
    if (bytes instanceof Uint8Array)
      return (
        (map.isData(path) && toImageUrl(bytes)) ||
        unfit(path, 'holds bytes that are not UTF-8 text, and no PNG, JPEG, GIF or WebP; write it as text')
      );
    if (typeof value !== 'object')
      return readScalar(value as string | number | bigint | boolean, element, path);
    const shared = isMapLike(node) ? children[0]?.children[1] : undefined;
    const entries = Object.entries(value).map(([key, entry]) => {
      const child = shared ?? children.find(({ element }) => element.name === key) ?? node;
      return [key, read(entry, child, [...path, key])] as const;
    });
    // A struct has the fields of every row, so one assertion gets a null for each option of the others.
    const isSettings = !map.isData(path) && !map.isLabel(path);
    return Object.fromEntries(isSettings ? entries.filter(([, entry]) => entry !== null) : entries);
  }

  function readScalar(value: string | number | bigint | boolean, element: SchemaElement, path: Path): Json {
    const { logical_type: logical, type } = element;
    // With no file, an error is placed by the caller.
    if (element.converted_type === 'JSON')
      return parseJsonText(String(value), '', 1, () => map.isLabel(path));
    if (logical?.type === 'TIMESTAMP') return logical.isAdjustedToUTC ? `${value}Z` : String(value);
    if (logical?.type === 'TIME') return isoOf(BigInt(value) * NANOS[logical.unit]).replace(/.*T/, '');
    if (typeof value === 'bigint') {
      if (Number.isSafeInteger(Number(value))) return Number(value);
      if (map.isLabel(path)) return String(value);
      refuse(
        path,
        'is an integer past 2^53, which would be rounded; cast the column to text',
        'unsafe-integer',
      );
    }
    if (typeof value !== 'number') return value;
    if (!Number.isFinite(value)) return unfit(path, 'is not a finite number; write null for no value');
    return type === 'FLOAT' ? shortestFloat(value) : value;
  }

  return read;
}

/** A list wraps its items in one or two groups. A bare repeated field is its own item. */
function itemOf(node: SchemaTree): SchemaTree {
  const [repeated] = node.children;
  if (!repeated || !isListLike(node)) return node;
  return (repeated.children.length === 1 && repeated.children[0]) || repeated;
}

/** The unscaled value is an integer, or its big-endian bytes, which may have been taken for text. */
function decimalOf(raw: unknown, scale: number): string {
  const bytes = typeof raw === 'string' || raw instanceof Uint8Array ? Buffer.from(raw) : undefined;
  const unscaled = bytes
    ? BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`))
    : BigInt(raw as bigint);
  const digits = String(unscaled)
    .replace('-', '')
    .padStart(scale + 1, '0');
  return `${unscaled < 0 ? '-' : ''}${scale ? `${digits.slice(0, -scale)}.${digits.slice(-scale)}` : digits}`;
}

/** As a double, the 32-bit 0.1 would be 0.10000000149011612. */
function shortestFloat(value: number): number {
  for (let digits = 1; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
}
