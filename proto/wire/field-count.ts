// Two bytes of Protobuf can become an object, so a large message's fields are counted before it is parsed.
import type { DescMessage } from '@bufbuild/protobuf';
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { Code, ConnectError } from '@connectrpc/connect';
import { MAX_VALUES, TOO_MANY_VALUES } from '../../schemas/value-count.js';
import { formatSize } from './limits.js';

export const TOO_MANY_FIELDS = `the message ${TOO_MANY_VALUES}`;

/** A flag, and the message's length. */
const PREFIX_BYTES = 5;

export function assertFewFields(bytes: Uint8Array, schema: DescMessage): void {
  if (bytes.length > 2 * MAX_VALUES && countFields(bytes, schema) > MAX_VALUES)
    throw new ConnectError(TOO_MANY_FIELDS, Code.InvalidArgument);
}

/** Stops once it is past the limit. */
function countFields(bytes: Uint8Array, schema: DescMessage): number {
  const reader = new BinaryReader(bytes);
  let count = 0;
  for (; reader.pos < reader.len && count <= MAX_VALUES; count++) {
    const [number, type] = reader.tag();
    const field = schema.fields.find((known) => known.number === number);
    const inner = field?.fieldKind === 'map' ? undefined : field?.message;
    if (inner && type === WireType.LengthDelimited) count += countFields(reader.bytes(), inner);
    else reader.skip(type, number);
  }
  return count;
}

/** Passes on the body of a stream or a gRPC call one whole message at a time, each checked first. */
export async function* checkMessages(
  body: AsyncIterable<Uint8Array>,
  check: (message: Uint8Array, flags: number) => unknown,
  { maxBytes, onBytes }: { maxBytes: number; onBytes?: (count: number) => void },
): AsyncGenerator<Uint8Array> {
  let chunks: Uint8Array[] = [];
  let size = 0;
  let wanted = PREFIX_BYTES;
  for await (const chunk of body) {
    onBytes?.(chunk.length);
    chunks.push(chunk);
    size += chunk.length;
    while (size >= wanted) {
      const bytes = chunks.length === 1 ? (chunks[0] as Uint8Array) : Buffer.concat(chunks);
      wanted = PREFIX_BYTES + new DataView(bytes.buffer, bytes.byteOffset).getUint32(1);
      if (wanted > PREFIX_BYTES + maxBytes)
        throw new ConnectError(
          `the message is larger than readMaxBytes, ${formatSize(maxBytes)}`,
          Code.ResourceExhausted,
        );
      if (size < wanted) break;
      await check(bytes.subarray(PREFIX_BYTES, wanted), bytes[0] as number);
      yield bytes.subarray(0, wanted);
      size -= wanted;
      chunks = size > 0 ? [bytes.subarray(wanted)] : [];
      wanted = PREFIX_BYTES;
    }
  }
  // The reader names a message that is cut short.
  yield* chunks;
}
