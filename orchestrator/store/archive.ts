// A run as one file of JSON lines: a header; each frame, its seal and, with gold, its records; the plan; the
// report.
import type { RunEvent } from '../../schemas/event.js';
import { canonicalJson, digestBytes } from '../../schemas/json.js';
import { rechunk } from './blobs.js';
import { IntegrityError } from './errors.js';
import { joinRecords, recordDigestOf } from './evidence.js';
import { assertFollows, type OpenedFrame, openFrame } from './frame.js';
import type { TrustedKey } from './keyring.js';
import type { Store } from './store.js';
import type { RunRef } from './subjects.js';
import { type Verification, verifySource } from './verify.js';

const MAX_LINE_BYTES = 256 * 2 ** 20;

interface Header extends RunRef {
  gold: boolean;
}

const headerLine = ({ tenant, runId, gold }: Header) =>
  Buffer.from(`${canonicalJson({ schemaVersion: 'evalmesh.archive/v1', tenant, runId, gold })}\n`);

/** Streams a finished run. With `gold`, the read is journalled before the first byte. */
export function exportArchive(store: Store, header: Header, actor: string): AsyncGenerator<Buffer> {
  return rechunk(archiveParts(store, header, actor));
}

async function* archiveParts(store: Store, header: Header, actor: string): AsyncGenerator<Buffer> {
  const { tenant, runId, gold } = header;
  const journal = store.run(tenant, runId);
  const { planDigest, reportDigest } = await journal.receipt();
  if (gold) await store.access(tenant).append(actor, 'gold.read', { purpose: 'archive', runId });
  yield headerLine(header);
  if (gold) {
    for await (const { bytes, records } of journal.history()) {
      yield bytes;
      if (records.length > 0) yield Buffer.from(joinRecords(records));
    }
  } else for await (const { bytes } of journal.frames()) yield bytes;
  for (const digest of [planDigest, reportDigest]) {
    if (!digest) continue;
    yield* store.blobs(tenant).stream(digest);
    yield Buffer.from('\n');
  }
}

/** Needs no store and no secret: the receipt vouches for the chain, and the chain for all the rest. */
export async function verifyArchive(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  keys: readonly TrustedKey[],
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
  const trust = { findKey: (id: string) => keys.find(({ keyId }) => keyId === id), macOptional: true };

  async function* frames(run: RunRef): AsyncGenerator<OpenedFrame> {
    for (let before: OpenedFrame | undefined; !before?.receipt; ) {
      const place = `frame ${before ? before.index + 1 : 0} (line ${lineNumber + 1})`;
      const bytes = await take(2);
      if (bytes.length === 0) return;
      const frame = openFrame<RunEvent>(run, bytes, trust, place);
      assertFollows(before, frame, place);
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
      evidence: header.gold ? (_, { events }) => take(events.filter(recordDigestOf).length) : undefined,
      async document(digest) {
        const line = await take(1);
        return line.at(-1) === 10 && digestBytes(line.subarray(0, -1)) === digest ? line : undefined;
      },
      async assertEnd() {
        if ((await take(1)).length > 0)
          throw new IntegrityError(`line ${lineNumber}`, 'it comes after the end');
      },
    });
  } finally {
    await lines.return(undefined);
  }
}

function parseHeader(line: Buffer): Header | undefined {
  try {
    const { tenant, runId, gold } = JSON.parse(line.toString());
    const header = { tenant: String(tenant), runId: String(runId), gold: Boolean(gold) };
    return line.equals(headerLine(header)) ? header : undefined;
  } catch {
    return undefined;
  }
}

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
