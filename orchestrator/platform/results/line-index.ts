import { digestBytes } from '../../../schemas/json.js';
import { must } from '../../core/plan/checks.js';
import type { BlobPart, Blobs } from '../../store/blobs.js';
import { withImages } from '../../store/sample-images.js';

const NEWLINE = 10;

/** Finds one line of a blob without reading the rest. */
export interface LineIndex {
  digest: string;
  /** Where each line starts, and then where the last one ends. */
  offsets: number[];
  parts: (BlobPart & { start: number; end: number })[];
}

export async function indexLines(
  blobs: Blobs,
  digest: string,
  visit?: (line: string) => void,
): Promise<LineIndex> {
  const offsets = [0];
  const parts: LineIndex['parts'] = [];
  let pending: Buffer[] = [];
  let size = 0;
  for await (const { sequence, bytes } of blobs.parts(digest)) {
    let from = 0;
    for (let to = bytes.indexOf(NEWLINE); to >= 0; from = to + 1, to = bytes.indexOf(NEWLINE, from)) {
      const piece = bytes.subarray(from, to);
      visit?.((pending.length > 0 ? Buffer.concat([...pending, piece]) : piece).toString());
      pending = [];
      offsets.push(size + to + 1);
    }
    if (from < bytes.length) pending.push(bytes.subarray(from));
    parts.push({ sequence, digest: digestBytes(bytes), start: size, end: size + bytes.length });
    size += bytes.length;
  }
  if (pending.length > 0) {
    visit?.(Buffer.concat(pending).toString());
    offsets.push(size);
  }
  return { digest, offsets, parts };
}

/** The lines with these numbers. In rising order, no part of the blob is fetched twice. */
export async function* readLines(
  blobs: Blobs,
  { digest, offsets, parts }: LineIndex,
  indexes: number[],
): AsyncGenerator<[index: number, line: string]> {
  let held = new Map<BlobPart, Promise<Buffer>>();
  for (const index of indexes) {
    const [from, to] = [must(offsets[index]), must(offsets[index + 1])];
    const own = parts.filter(({ start, end }) => start < to && end > from);
    held = new Map(own.map((part) => [part, held.get(part) ?? blobs.part(digest, part)]));
    const pieces = own.map(async (part) =>
      (await must(held.get(part))).subarray(Math.max(0, from - part.start), to - part.start),
    );
    yield [
      index,
      Buffer.concat(await Promise.all(pieces))
        .toString()
        .trimEnd(),
    ];
  }
}

/** A sample, or a range of them, with the images put back. */
export async function readLine(blobs: Blobs, lines: LineIndex, index: number): Promise<string> {
  const [, stored] = must((await readLines(blobs, lines, [index]).next()).value);
  const samples: string[] = [];
  for (const line of stored.split('\n')) samples.push(await withImages(blobs, line));
  return samples.join('\n');
}
