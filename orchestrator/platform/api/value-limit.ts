// Connect parses a request before any interceptor sees it, so its values are counted as its body is read.
import { Code, ConnectError, type ConnectRouter } from '@connectrpc/connect';
import type { UniversalHandler, UniversalServerRequest } from '@connectrpc/connect/protocol';
import { compressionBrotli, compressionGzip } from '@connectrpc/connect-node';
import { assertFewFields, checkMessages, TOO_MANY_FIELDS } from '../../../proto/wire/field-count.js';
import { hasTooManyValues } from '../../../schemas/value-count.js';

const ENCODING_HEADERS = ['grpc-encoding', 'connect-content-encoding', 'content-encoding'];
const IS_COMPRESSED = 1;

/** Holds the routes that have been added so far to the limit. */
export function limitValues({ handlers }: ConnectRouter, maxBytes: number): void {
  handlers.forEach((handler, at) => {
    const limited = (request: UniversalServerRequest) =>
      handler({ ...request, body: checked(request, handler, maxBytes) });
    handlers[at] = Object.assign(limited, handler);
  });
}

function checked({ body, header }: UniversalServerRequest, { method }: UniversalHandler, maxBytes: number) {
  const type = header.get('content-type')?.toLowerCase() ?? '';
  const compression = [compressionGzip, compressionBrotli].find(({ name }) =>
    ENCODING_HEADERS.some((key) => header.get(key) === name),
  );
  const check = async (sent: Uint8Array, flags: number) => {
    const bytes =
      compression && flags & IS_COMPRESSED
        ? await compression.decompress(sent as Uint8Array<ArrayBuffer>, maxBytes)
        : sent;
    if (!type.includes('json')) assertFewFields(bytes, method.input);
    else if (hasTooManyValues(new TextDecoder().decode(bytes)))
      throw new ConnectError(TOO_MANY_FIELDS, Code.InvalidArgument);
  };
  const chunks = body as AsyncIterable<Uint8Array>;
  return /^application\/(grpc|connect)/.test(type)
    ? checkMessages(chunks, check, { maxBytes })
    : checkAtEnd(chunks, check);
}

/** Its reader stops at the limit on bytes. */
async function* checkAtEnd(
  body: AsyncIterable<Uint8Array>,
  check: (bytes: Uint8Array, flags: number) => Promise<void>,
) {
  const chunks: Uint8Array[] = [];
  for await (const chunk of body) {
    chunks.push(chunk);
    yield chunk;
  }
  await check(Buffer.concat(chunks), IS_COMPRESSED);
}
