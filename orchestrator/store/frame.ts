// Seals frames, opens them, and checks that one follows another. It does no I/O.

import { createHmac, randomUUID, sign, timingSafeEqual, verify } from 'node:crypto';
import type { RunEvent } from '../../schemas/event.js';
import { type EvidenceRef, Frame, type Receipt, Seal } from '../../schemas/frame.js';
import { canonicalJson, digestBytes, tryParseJson } from '../../schemas/json.js';
import { createValidator } from '../../schemas/validate.js';
import { IntegrityError } from './errors.js';
import type { FindKey, SigningKey } from './keyring.js';

const frameValidator = createValidator(Frame);
const sealValidator = createValidator(Seal);

export type AnyEvent = Frame['events'][number];

/** A run's journal, or without `runId` its tenant's access journal. */
export interface JournalId {
  tenant: string;
  runId?: string;
}

/** What the next frame needs to know of this one. */
export interface Link {
  index: number;
  epoch: number;
  /** Of the whole message. */
  digest: string;
  /** The sequence of the event after this frame's last. */
  nextSequence: number;
  /** Present on a run's last frame, and only if its signature is good. */
  receipt?: Receipt;
}

export interface OpenedFrame<Event = RunEvent> extends Link {
  events: Event[];
  evidence?: EvidenceRef;
  previous?: string;
  bytes: Buffer;
}

export interface FrameContent {
  epoch: number;
  events: readonly AnyEvent[];
  /** Saves serialising `events` a second time. */
  eventsJson?: string;
  evidence?: EvidenceRef;
  /** Ends the journal with a receipt. */
  signs?: Pick<Receipt, 'runId' | 'planDigest' | 'bundleDigests' | 'reportDigest'>;
}

export interface Trust {
  findKey: FindKey;
  /** For a reader that relies on the receipt at the end of the chain, and so can do without the secret. */
  macOptional?: boolean;
}

export function sealFrame(
  { tenant, runId }: JournalId,
  after: Link | undefined,
  { epoch, events, eventsJson = JSON.stringify(events), evidence, signs }: FrameContent,
  key: SigningKey,
): Link & { bytes: Buffer } {
  const index = after ? after.index + 1 : 0;
  const nextSequence = (after?.nextSequence ?? 0) + events.length;
  const header = { schemaVersion: 'evalmesh.frame/v1', tenant, runId, index, epoch, nonce: randomUUID() };
  const opening = JSON.stringify({ ...header, previous: after?.digest, evidence }).slice(0, -1);
  const line = Buffer.from(`${opening},"events":${eventsJson}}`);
  const { keyId } = key;
  const receipt: Receipt | undefined = signs && {
    schemaVersion: 'evalmesh.receipt/v1',
    tenant,
    keyId,
    ...signs,
    eventCount: nextSequence,
    chainHead: digestBytes(line),
  };
  const seal: Seal = receipt
    ? { receipt, signature: sign(null, Buffer.from(canonicalJson(receipt)), key.privateKey).toString('hex') }
    : { keyId, mac: macOf(line, key.frameSecret).toString('hex') };
  const bytes = Buffer.concat([line, Buffer.from(`\n${canonicalJson(seal)}\n`)]);
  return { index, epoch, digest: digestBytes(bytes), nextSequence, receipt, bytes };
}

/** Checks all that one message can show alone. `place` names it in an error. */
export function openFrame<Event extends AnyEvent = RunEvent>(
  journal: JournalId,
  bytes: Buffer,
  trust: Trust,
  place: string,
): OpenedFrame<Event> {
  const fail = (reason: string) => new IntegrityError(place, reason);
  const line = bytes.subarray(0, Math.max(0, bytes.indexOf('\n')));
  const seal = parseSeal(bytes.subarray(line.length));
  if (!seal) throw fail('its seal is damaged or missing');
  const forgery = findForgery(line, seal, trust);
  if (forgery) throw new IntegrityError(place, forgery, !trust.findKey(keyIdOf(seal))?.frameSecret);

  const frame: unknown = tryParseJson(line.toString(), JSON.parse);
  if (!frameValidator.is(frame))
    throw fail('it is not an evalmesh.frame/v1; it is damaged, or a later evalmesh wrote it');
  if (frame.tenant !== journal.tenant || frame.runId !== journal.runId)
    throw fail('it belongs to another journal');
  const { index, epoch, previous, evidence } = frame;
  const events = frame.events as Event[];
  const first = events[0]?.sequence ?? 0;
  if (events.some(({ sequence }, at) => sequence !== first + at)) throw fail('its events skip a sequence');
  const nextSequence = first + events.length;

  const receipt = 'receipt' in seal ? seal.receipt : undefined;
  const finished = (frame.events as RunEvent[]).find((event) => event.eventKind === 'run.finished');
  if (finished && !receipt) throw fail('it finishes the run without a receipt');
  const agrees = ({ tenant, runId, eventCount, reportDigest }: Receipt) =>
    tenant === journal.tenant &&
    runId === journal.runId &&
    eventCount === nextSequence &&
    finished?.sequence === eventCount - 1 &&
    reportDigest === finished.data.reportDigest;
  if (receipt && !agrees(receipt)) throw fail('its receipt disagrees with it');
  return {
    index,
    epoch,
    previous,
    evidence,
    events,
    nextSequence,
    receipt,
    bytes,
    digest: digestBytes(bytes),
  };
}

/** Checks that `frame` comes directly after `before`, or without one that it is a journal's first. */
export function assertFollows(before: Link | undefined, frame: OpenedFrame<AnyEvent>, place: string): void {
  const fail = (reason: string) => new IntegrityError(place, reason);
  const index = before ? before.index + 1 : 0;
  const sequence = before?.nextSequence ?? 0;
  const first = frame.nextSequence - frame.events.length;
  if (before?.receipt) throw fail('it comes after the receipt');
  if (frame.index > index)
    throw fail(`it is missing, with events ${sequence} to ${first - 1}; frame ${frame.index} comes next`);
  if (frame.index < index) throw fail(`frame ${frame.index} is repeated in its place`);
  if (frame.previous !== before?.digest)
    throw fail('the chain breaks here: the frame before is not the one that it was written after');
  if (first !== sequence) throw fail(`it starts at event ${first}, and not at ${sequence}`);
  const claims = frame.events[0]?.eventKind === 'run.claimed' ? 1 : 0;
  if (frame.epoch !== (before?.epoch ?? 0) + claims)
    throw fail(`its epoch, ${frame.epoch}, is not the owner's`);
}

const keyIdOf = (seal: Seal) => ('mac' in seal ? seal.keyId : seal.receipt.keyId);

function findForgery(line: Buffer, seal: Seal, { findKey, macOptional }: Trust): string | undefined {
  const keyId = keyIdOf(seal);
  const key = findKey(keyId);
  if ('mac' in seal) {
    if (key?.frameSecret) {
      const isGood = timingSafeEqual(macOf(line, key.frameSecret), Buffer.from(seal.mac, 'hex'));
      return isGood ? undefined : 'its MAC is wrong, so it was altered or forged';
    }
    return macOptional
      ? undefined
      : `it was sealed with key ${keyId}, whose secret is not in the keys directory`;
  }
  if (!key) return `its receipt was signed with key ${keyId}, which is not trusted`;
  const signed = Buffer.from(canonicalJson(seal.receipt));
  if (!verify(null, signed, key.publicKey, Buffer.from(seal.signature, 'hex'))) {
    return "its receipt's signature is wrong, so the receipt was altered or forged";
  }
  return seal.receipt.chainHead === digestBytes(line)
    ? undefined
    : 'it is not the frame that its receipt signs';
}

/** A seal has one spelling, so that no byte of it can change unnoticed. */
function parseSeal(bytes: Buffer): Seal | undefined {
  try {
    const seal: unknown = JSON.parse(bytes.toString());
    return sealValidator.is(seal) && bytes.equals(Buffer.from(`\n${canonicalJson(seal)}\n`))
      ? seal
      : undefined;
  } catch {
    return undefined;
  }
}

function macOf(line: Buffer, secret: Buffer): Buffer {
  return createHmac('sha256', secret).update(line).digest();
}
