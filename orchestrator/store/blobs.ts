// Blobs are objects of an ordinary NATS object store, and any client can read them. We write and read its
// messages ourselves: the client needs a name before the content, reads without back-pressure, hangs on a
// missing chunk, and after a lost acknowledgement purges the chunks of an object that did land.

import { createHash, randomUUID } from 'node:crypto';
import { EvalmeshError } from '../../schemas/errors.js';
import { digestBytes, tryParseJson } from '../../schemas/json.js';
import type { Broker } from './broker.js';
import { IntegrityError } from './errors.js';
import type { Address, Message } from './subjects.js';
import { BLOB_BUCKET, BLOB_STREAM, decodeToken, encodeToken, MESSAGE_BYTES } from './subjects.js';

interface ObjectInfo {
  nuid: string;
  chunks: number;
}

type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface BlobPart {
  sequence: number;
  digest: string;
}

/** One tenant's immutable content, named by its SHA-256. */
export class Blobs {
  constructor(
    private readonly broker: Broker,
    private readonly tenant: string,
  ) {}

  /** Returns the digest, once the content is durable. */
  async put(content: string | Uint8Array | Chunks): Promise<string> {
    if (typeof content !== 'string' && !(content instanceof Uint8Array)) return this.upload(content);
    const digest = digestBytes(content);
    return (await this.has(digest))
      ? digest
      : this.upload([typeof content === 'string' ? Buffer.from(content) : content]);
  }

  async has(digest: string): Promise<boolean> {
    return (await this.info(digest)) !== undefined;
  }

  /** Fails with `BLOB_NOT_FOUND`, or with an `IntegrityError`. */
  async get(digest: string): Promise<Buffer> {
    const chunks: Buffer[] = [];
    for await (const chunk of this.stream(digest)) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  /** The last chunk comes only if the whole has the digest, so act on nothing before the end. */
  async *stream(digest: string): AsyncGenerator<Buffer> {
    for await (const { bytes } of this.parts(digest)) yield bytes;
  }

  /** As `stream`, with each chunk's sequence. */
  async *parts(digest: string): AsyncGenerator<Message> {
    const { nuid, chunks } = await this.requireInfo(digest);
    const hash = createHash('sha256');
    // A scan takes longer to start than a document takes to fetch.
    const parts =
      chunks === 1 ? [await this.broker.next(chunksOf(nuid), 1)] : this.broker.scan(chunksOf(nuid));
    let part: Message | undefined;
    let count = 0;
    for await (const next of parts) {
      if (!next) break;
      if (part) yield part;
      part = next;
      hash.update(part.bytes);
      count++;
    }
    if (count < chunks) throw new IntegrityError(`blob ${digest}`, 'a part of it is missing');
    if (`sha256:${hash.digest('hex')}` !== digest)
      throw new IntegrityError(`blob ${digest}`, 'its content was altered');
    if (part) yield part;
  }

  /** One chunk again, for a caller that noted its sequence and digest during a whole read. */
  async part(digest: string, part: BlobPart): Promise<Buffer> {
    const { nuid } = await this.requireInfo(digest);
    const message = await this.broker.next(chunksOf(nuid), part.sequence);
    if (message && digestBytes(message.bytes) === part.digest) return message.bytes;
    throw new IntegrityError(`blob ${digest}`, 'a part of it is missing or altered');
  }

  async delete(digest: string): Promise<void> {
    const info = await this.info(digest);
    if (!info) return;
    await this.broker.purge(this.addressOf(digest));
    await this.broker.shred(chunksOf(info.nuid), this.tenant);
  }

  private async upload(source: Chunks): Promise<string> {
    const nuid = randomUUID();
    const hash = createHash('sha256');
    let [chunks, size, sequence] = [0, 0, 0];
    const discard = () => this.broker.shred(chunksOf(nuid), this.tenant);
    try {
      for await (const chunk of rechunk(source)) {
        const stored = await this.broker.appendAfter(chunksOf(nuid), sequence, chunk, {
          tenant: this.tenant,
        });
        if (stored === undefined)
          throw new IntegrityError('an upload', 'its parts changed while it was stored');
        hash.update(chunk);
        [chunks, size, sequence] = [chunks + 1, size + chunk.length, stored];
      }
    } catch (error) {
      if (chunks > 0) await discard().catch(() => {});
      throw error;
    }
    const sum = hash.digest();
    const digest = `sha256:${sum.toString('hex')}`;
    const object = { name: this.nameOf(digest), bucket: BLOB_BUCKET, nuid, size, chunks, mtime: new Date() };
    const info = Buffer.from(JSON.stringify({ ...object, digest: `SHA-256=${paddedBase64Url(sum)}` }));
    // Never overwritten: if the same content got there first, it stays and this copy goes.
    if ((await this.broker.appendAfter(this.addressOf(digest), 0, info)) === undefined) await discard();
    return digest;
  }

  private async requireInfo(digest: string): Promise<ObjectInfo> {
    const info = await this.info(digest);
    if (!info) throw new EvalmeshError('BLOB_NOT_FOUND', `nothing with the digest ${digest} is stored`);
    return info;
  }

  private async info(digest: string): Promise<ObjectInfo | undefined> {
    const message = /^sha256:[0-9a-f]{64}$/.test(digest) && (await this.broker.last(this.addressOf(digest)));
    if (!message) return undefined;
    try {
      const { nuid, chunks } = JSON.parse(message.bytes.toString());
      return { nuid: encodeToken(nuid), chunks };
    } catch {
      throw new IntegrityError(`blob ${digest}`, 'its description is damaged');
    }
  }

  private nameOf(digest: string): string {
    return `${encodeToken(this.tenant)}/${digest}`;
  }

  private addressOf(digest: string): Address {
    return {
      stream: BLOB_STREAM,
      subject: `$O.${BLOB_BUCKET}.M.${paddedBase64Url(Buffer.from(this.nameOf(digest)))}`,
    };
  }
}

/** The size of every blob, of all tenants. One whose description is damaged is left out. */
export async function* measureBlobs(broker: Broker): AsyncGenerator<{ tenant: string; bytes: number }> {
  for await (const { bytes } of broker.scan({ stream: BLOB_STREAM, subject: `$O.${BLOB_BUCKET}.M.>` })) {
    const { name, size } = Object(tryParseJson(bytes.toString(), JSON.parse));
    if (typeof name === 'string' && typeof size === 'number')
      yield { tenant: decodeToken(name.slice(0, name.indexOf('/'))), bytes: size };
  }
}

const chunksOf = (nuid: string): Address => ({ stream: BLOB_STREAM, subject: `$O.${BLOB_BUCKET}.C.${nuid}` });

const paddedBase64Url = (bytes: Buffer) => bytes.toString('base64').replaceAll('+', '-').replaceAll('/', '_');

/** The same bytes, in pieces of one message each. */
export async function* rechunk(source: Chunks): AsyncGenerator<Buffer> {
  let chunk = Buffer.allocUnsafe(MESSAGE_BYTES);
  let filled = 0;
  for await (const piece of source) {
    for (let at = 0; at < piece.length; ) {
      const part = piece.subarray(at, at + MESSAGE_BYTES - filled);
      chunk.set(part, filled);
      at += part.length;
      filled += part.length;
      if (filled < MESSAGE_BYTES) continue;
      yield chunk;
      chunk = Buffer.allocUnsafe(MESSAGE_BYTES);
      filled = 0;
    }
  }
  if (filled > 0) yield chunk.subarray(0, filled);
}
