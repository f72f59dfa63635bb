import { isUtf8 } from 'node:buffer';
import { createReadStream, statSync } from 'node:fs';
import { extname } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { refuse } from '../../../schemas/errors.js';
import { refuseAt } from './place.js';

export const MIB = 2 ** 20;
/** The longest line or table row. */
export const MAX_ROW_SIZE = 32 * MIB;

/** Deflate shrinks a run of one byte a thousandfold, and even repetitive samples far less. */
export const maxUnpackedSize = (packedSize: number) => Math.max(64 * MIB, 500 * packedSize);

const BYTE_ORDER_MARKS = { efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' };
const DAMAGED_GZIP =
  'is not a whole gzip file; download it again, or if it is plain text, remove ".gz" from its name';

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'does not exist; check the path',
  ENOTDIR: 'does not exist; check the path',
  EISDIR: 'is a directory; name a file',
  EACCES: 'may not be read; check its permissions',
  ELOOP: 'is a link that leads back to itself; remove it',
  Z_BUF_ERROR: DAMAGED_GZIP,
  Z_DATA_ERROR: DAMAGED_GZIP,
};

/** Runs a file system call, and blames the path for the failures that a user can fix. */
export function onPath<T>(file: string, call: (file: string) => T): T {
  try {
    return call(file);
  } catch (error) {
    return rethrow(file, error);
  }
}

function rethrow(file: string, error: unknown): never {
  const problem = FILE_PROBLEMS[(error as NodeJS.ErrnoException).code ?? ''];
  if (problem) refuseAt({ file }, problem, 'unreadable-file');
  throw error;
}

export const isGzip = (file: string) => extname(file).toLowerCase() === '.gz';

/** The extension that says what a file holds, such as `csv` for `a.CSV.gz`. */
export const typeOf = (file: string) => extname(file.toLowerCase().replace(/\.gz$/, '')).slice(1);

function openBytes(file: string): Readable {
  const bytes = createReadStream(file);
  // A failure of either end surfaces where the result is read.
  return isGzip(file) ? pipeline(bytes, createGunzip({ chunkSize: 2 ** 16 }), () => {}) : bytes;
}

/** Unpacking is far quicker than parsing, so a damaged file or a bomb is found first. */
export async function checkGzip(file: string): Promise<void> {
  const limit = maxUnpackedSize(statSync(file).size);
  let size = 0;
  try {
    for await (const bytes of openBytes(file)) {
      size += bytes.length;
      if (size > limit)
        refuseAt(
          { file },
          'unpacks to over 500 times its size; if that is right, unpack it first',
          'too-large',
        );
    }
  } catch (error) {
    rethrow(file, error);
  }
}

export function checkEncoding(encoding: string): void {
  try {
    new TextDecoder(encoding);
  } catch {
    refuse(
      ['dataset', 'encoding'],
      'is no known encoding; use a name such as windows-1252, shift_jis or gb18030',
    );
  }
}

const markedEncoding = (bytes: Buffer) =>
  Object.entries(BYTE_ORDER_MARKS).find(([mark]) => bytes.toString('hex', 0, 3).startsWith(mark))?.[1];

/** The text of a file in pieces. A byte-order mark overrules `encoding`, as it does on the web. */
export async function* readChunks(file: string, encoding = 'utf-8'): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const bytes of openBytes(file)) {
      decoder ??= new TextDecoder(markedEncoding(bytes) ?? encoding, { fatal: true });
      yield decoder.decode(bytes, { stream: true });
    }
    decoder?.decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') rethrow(file, error);
    refuseAt(
      { file, line: decoder?.encoding === 'utf-8' ? await firstInvalidLine(file) : undefined },
      `is not ${decoder?.encoding.toUpperCase()}; save the file as UTF-8 (in Excel, "CSV UTF-8"), or for a dataset, name its encoding in dataset.encoding, such as windows-1252`,
      'invalid-encoding',
    );
  }
}

async function firstInvalidLine(file: string): Promise<number> {
  const input = openBytes(file).setEncoding('latin1');
  let line = 0;
  for await (const text of createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY })) {
    line++;
    if (!isUtf8(Buffer.from(text, 'latin1'))) break;
  }
  input.destroy();
  return line;
}

export async function readText(
  file: string,
  maxBytes: number,
  advice = 'split it',
  encoding?: string,
): Promise<string> {
  let text = '';
  let size = 0;
  for await (const chunk of readChunks(file, encoding)) {
    size += Buffer.byteLength(chunk);
    if (size > maxBytes) refuseAt({ file }, `is larger than ${maxBytes / MIB} MiB; ${advice}`, 'too-large');
    text += chunk;
  }
  return text;
}

/** Whole lines, a batch at a time. */
export async function* readLines(file: string, encoding?: string): AsyncGenerator<string[]> {
  let rest = '';
  let count = 0;
  for await (const chunk of readChunks(file, encoding)) {
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    if (lines[0].length > MAX_ROW_SIZE)
      refuseAt(
        { file, line: count + 1 },
        `is longer than ${MAX_ROW_SIZE / MIB} MiB; shorten it`,
        'too-large',
      );
    rest = lines.pop() ?? '';
    count += lines.length;
    yield lines;
  }
  yield [rest];
}
