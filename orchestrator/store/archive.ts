// A run as one file of JSON lines: a header; each frame, its seal and, with gold, its records; the plan; the
// report. A portable one has the signer's public key in its header, and ends with the submission and the samples.
// Each image comes once, as a string of base64, before the first sample that lists it.

import { createHash } from 'node:crypto';
import type { RunEvent } from '../../schemas/event.js';
import { canonicalJson, digestBytes } from '../../schemas/json.js';
import { rechunk } from './blobs.js';
import { IntegrityError } from './errors.js';
import { joinRecords, recordDigestOf } from './evidence.js';
import { assertFollows, type OpenedFrame, openFrame } from './frame.js';
import type { TrustedKey } from './keyring.js';
import { formatPublicKey, parsePublicKeys } from './keyring.js';
import { imagesIn, readImage } from './sample-images.js';
import { splitLines } from './split-lines.js';
import type { Store } from './store.js';
import type { RunRef } from './subjects.js';
import { type Verification, verifySource } from './verify.js';

interface Header extends RunRef {
  gold: boolean;
  /** In PEM. Present in a portable archive. */
  publicKey?: string;
}

/** Is handed an archive's content as it is read. None of it can be trusted until the whole has verified. */
export interface ArchiveReader {
  records(texts: string[]): void;
  document(digest: string, text: string): void;
  image(digest: string, base64: string): void;
  /** In its stored form, after its images. */
  sample(text: string): void;
  submitted(event: RunEvent<'run.submitted'>): void;
}

const headerLine = ({ tenant, runId, gold, publicKey }: Header) =>
  Buffer.from(`${canonicalJson({ schemaVersion: 'evalmesh.archive/v1', tenant, runId, gold, publicKey })}\n`);

const imageLine = (base64: string) => Buffer.from(`"${base64}"\n`);

type ExportRequest = RunRef & { gold: boolean; portable?: boolean };

/** Streams a finished run. With `gold`, the read is journalled before the first byte. */
export function exportArchive(store: Store, request: ExportRequest, actor: string): AsyncGenerator<Buffer> {
  return rechunk(archiveParts(store, request, actor));
}

async function* archiveParts(store: Store, request: ExportRequest, actor: string): AsyncGenerator<Buffer> {
  const { tenant, runId, portable } = request;
  const gold = request.gold || portable === true;
  const journal = store.run(tenant, runId);
  const { planDigest, reportDigest, keyId } = await journal.receipt();
  const signer = portable ? store.keys.find(keyId) : undefined;
  const submitted = portable ? (await journal.submitted())?.data : undefined;
  if (gold) await store.access(tenant).append(actor, 'gold.read', { purpose: 'archive', runId });
  yield headerLine({ tenant, runId, gold, publicKey: signer && formatPublicKey(signer) });
  if (gold) {
    for await (const { bytes, records } of journal.history()) {
      yield bytes;
      if (records.length > 0) yield Buffer.from(joinRecords(records));
    }
  } else for await (const { bytes } of journal.frames()) yield bytes;
  for (const digest of [planDigest, reportDigest, submitted?.submissionDigest]) {
    if (!digest) continue;
    yield* store.blobs(tenant).stream(digest);
    yield Buffer.from('\n');
  }
  if (!submitted) return;
  const blobs = store.blobs(tenant);
  const sent = new Set<string>();
  for await (const line of splitLines(blobs.stream(submitted.datasetDigest))) {
    for (const digest of imagesIn(line.toString())) {
      if (!sent.has(digest)) yield imageLine(await readImage(blobs, digest));
      sent.add(digest);
    }
    yield line;
  }
}

/** Needs no store and no secret: the receipt vouches for the chain, and the chain for all the rest. Without `keys`, a portable archive is held to its own. */
export async function verifyArchive(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  keys: readonly TrustedKey[] | undefined,
  reader?: ArchiveReader,
): Promise<Verification> {
  const lines = splitLines(chunks);
  let lineNumber = 0;
  /** The next lines, joined; fewer at the end of the file. */
  const take = async (count: number) => {
    const taken: Buffer[] = [];
    while (taken.length < count) {
      const { value } = await lines.next();
      if (!value) break;
      taken.push(value);
    }
    lineNumber += taken.length;
    return Buffer.concat(taken);
  };
  let first: RunEvent | undefined;

  async function document(digest: string): Promise<Buffer | undefined> {
    const line = await take(1);
    if (line.at(-1) !== 10 || digestBytes(line.subarray(0, -1)) !== digest) return undefined;
    reader?.document(digest, line.toString());
    return line;
  }

  async function readPortableEnd(): Promise<void> {
    if (first?.eventKind !== 'run.submitted' || !(await document(first.data.submissionDigest)))
      throw new IntegrityError('the submission', 'it is missing or altered');
    const hash = createHash('sha256');
    const [images, unlisted] = [new Set<string>(), new Set<string>()];
    for await (const line of lines) {
      const text = line.toString().trimEnd();
      if (text.startsWith('"')) {
        const image = Buffer.from(text, 'base64');
        const [digest, base64] = [digestBytes(image), image.toString('base64')];
        if (images.has(digest) || !line.equals(imageLine(base64))) throw imagesAltered();
        images.add(digest);
        unlisted.add(digest);
        reader?.image(digest, base64);
        continue;
      }
      for (const digest of imagesIn(text)) {
        if (!images.has(digest)) throw imagesAltered();
        unlisted.delete(digest);
      }
      hash.update(line);
      reader?.sample(text);
    }
    if (unlisted.size > 0) throw imagesAltered();
    if (`sha256:${hash.digest('hex')}` !== first.data.datasetDigest)
      throw new IntegrityError('the samples', 'they are missing or altered');
    reader?.submitted(first);
  }

  async function* frames({ tenant, runId, publicKey }: Header): AsyncGenerator<OpenedFrame> {
    const run = { tenant, runId };
    const trusted = keys ?? (publicKey ? parsePublicKeys(publicKey) : []);
    const trust = { findKey: (id: string) => trusted.find(({ keyId }) => keyId === id), macOptional: true };
    for (let before: OpenedFrame | undefined; !before?.receipt; ) {
      const place = `frame ${before ? before.index + 1 : 0} (line ${lineNumber + 1})`;
      const bytes = await take(2);
      if (bytes.length === 0) return;
      const frame = openFrame<RunEvent>(run, bytes, trust, place);
      assertFollows(before, frame, place);
      first ??= frame.events[0];
      yield frame;
      before = frame;
    }
  }

  try {
    const header = await take(1).then(parseHeader, (error) => {
      if (!(error instanceof IntegrityError)) throw error;
    });
    if (!header) {
      const fault = {
        place: 'line 1',
        reason: 'it is not the header of an evalmesh.archive/v1, as "evalmesh audit export" writes it',
      };
      return {
        tenant: '',
        runId: '',
        verified: false,
        fault,
        frames: 0,
        events: 0,
        records: 0,
        gold: 'not-included',
      };
    }
    return await verifySource(header, {
      frames: frames(header),
      evidence: header.gold
        ? async (_, { events }) => {
            const bytes = await take(events.filter(recordDigestOf).length);
            reader?.records(bytes.toString().split('\n').slice(0, -1));
            return bytes;
          }
        : undefined,
      document,
      async assertEnd() {
        if (header.publicKey) await readPortableEnd();
        if ((await take(1)).length > 0)
          throw new IntegrityError(`line ${lineNumber}`, 'it comes after the end');
      },
    });
  } finally {
    await lines.return(undefined);
  }
}

const imagesAltered = () => new IntegrityError('the images', 'they are missing or altered');

function parseHeader(line: Buffer): Header | undefined {
  try {
    const { tenant, runId, gold, publicKey } = JSON.parse(line.toString());
    const own = publicKey && parsePublicKeys(publicKey).map(formatPublicKey)[0];
    const header = {
      tenant: String(tenant),
      runId: String(runId),
      gold: Boolean(gold || own),
      publicKey: own,
    };
    return line.equals(headerLine(header)) ? header : undefined;
  } catch {
    return undefined;
  }
}
