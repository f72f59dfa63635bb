import { isUtf8 } from 'node:buffer';
import { createReadStream, statSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { refuseAt } from './place.js';

export const MIB = 2 ** 20;
/** The longest line or table row. */
export const MAX_ROW_SIZE = 32 * MIB;

const FILE_PROBLEMS: Record<string, string> = {
  ENOENT: 'does not exist; check the path',
  ENOTDIR: 'does not exist; check the path',
  EISDIR: 'is a directory; name a file',
  EACCES: 'may not be read; check its permissions',
  ELOOP: 'is a link that leads back to itself; remove it',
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

/** The text of a UTF-8 file in pieces, without its byte-order mark. */
export async function* readChunks(file: string): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  try {
    for await (const bytes of createReadStream(file)) yield decoder.decode(bytes, { stream: true });
    decoder.decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') rethrow(file, error);
    refuseAt(
      { file, line: await firstInvalidLine(file) },
      'is not UTF-8; save the file as UTF-8 (in Excel, "CSV UTF-8")',
      'invalid-encoding',
    );
  }
}

async function firstInvalidLine(file: string): Promise<number> {
  const input = createReadStream(file, 'latin1');
  let line = 0;
  for await (const text of createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY })) {
    line++;
    if (!isUtf8(Buffer.from(text, 'latin1'))) break;
  }
  input.destroy();
  return line;
}

export async function readText(file: string, maxBytes: number, advice = 'split it'): Promise<string> {
  if (onPath(file, (path) => statSync(path)).size > maxBytes)
    refuseAt({ file }, `is larger than ${maxBytes / MIB} MiB; ${advice}`, 'too-large');
  let text = '';
  for await (const chunk of readChunks(file)) text += chunk;
  return text;
}

/** Whole lines, a batch at a time. */
export async function* readLines(file: string): AsyncGenerator<string[]> {
  let rest = '';
  let count = 0;
  for await (const chunk of readChunks(file)) {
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
