import { IntegrityError } from './errors.js';

const MAX_LINE_BYTES = 256 * 2 ** 20;

/** Lines with their line feeds, as bytes, since digests are over bytes. */
export async function* splitLines(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  let parts: Uint8Array[] = [];
  let [length, number] = [0, 1];
  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10, start)) {
      yield Buffer.concat([...parts, chunk.subarray(start, end + 1)]);
      [parts, length, number, start] = [[], 0, number + 1, end + 1];
    }
    parts.push(chunk.subarray(start));
    length += chunk.length - start;
    if (length > MAX_LINE_BYTES) throw new IntegrityError(`line ${number}`, 'it is longer than 256 MiB');
  }
  if (length > 0) yield Buffer.concat(parts);
}
