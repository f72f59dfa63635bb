const MIB = 2 ** 20;

/** The text of one request or one reply, in UTF-8. */
export const MAX_CALL_BYTES = 32 * MIB;
/** One message on the wire, which leaves room for JSON's escapes. */
export const MAX_MESSAGE_BYTES = 2 * MAX_CALL_BYTES;
/** One request to the public API. */
export const MAX_REQUEST_BYTES = 32 * MIB;
/** One workspace archive. */
export const MAX_RESOURCE_BYTES = 256 * MIB;

/** Node's defaults, of 10 MB and 64 KiB, refuse or stall a few large calls. */
export const HTTP2_OPTIONS = { maxSessionMemory: 1024, settings: { initialWindowSize: 4 * MIB } };

/** Unknown fields would each become an object, of many times their size. */
export const BINARY_OPTIONS = { readUnknownFields: false };

export const formatSize = (bytes: number): string => `${Math.ceil(bytes / MIB)} MiB`;

/** The size of a message's text: in characters, which cost nothing to count, or in bytes near the limit. */
export function textSize(message: object): number {
  const characters = sum(message, (text) => text.length);
  return characters * 3 > MAX_CALL_BYTES ? sum(message, Buffer.byteLength) : characters;
}

function sum(message: object, measure: (text: string) => number): number {
  let total = 0;
  for (const key in message) {
    const value: unknown = message[key as keyof object];
    if (typeof value === 'string') total += measure(value);
    else if (typeof value === 'object' && value !== null) total += sum(value, measure);
  }
  return total;
}
