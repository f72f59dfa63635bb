import type { Broker } from './broker.js';
import { IntegrityError } from './errors.js';
import {
  type AnyEvent,
  assertFollows,
  type FrameContent,
  type JournalId,
  type Link,
  type OpenedFrame,
  openFrame,
  sealFrame,
  type Trust,
} from './frame.js';
import type { Keyring, SigningKey } from './keyring.js';
import type { Address, Message } from './subjects.js';
import { AUDIT_STREAM, accessSubject, runSubject } from './subjects.js';

export interface Head extends Link {
  streamSequence: number;
}

export type StoredFrame<Event> = OpenedFrame<Event> & Head;

export interface ReadOptions {
  /** Starts with the frame that holds this event, or with the last frame if none does yet. Default 0. */
  fromSequence?: number;
  /** Waits for more frames, until the receipt. */
  follow?: boolean;
  /** Ends the read, by throwing its reason. */
  signal?: AbortSignal;
}

/** One subject of the audit stream, as a chain of authenticated frames. */
export class Chain<Event extends AnyEvent> {
  private readonly address: Address;
  private readonly trust: Trust;

  constructor(
    private readonly broker: Broker,
    keys: Keyring,
    private readonly id: JournalId,
    macOptional = false,
  ) {
    const { tenant, runId } = id;
    const subject = runId === undefined ? accessSubject(tenant) : runSubject({ tenant, runId });
    this.address = { stream: AUDIT_STREAM, subject };
    this.trust = { findKey: keys.find, macOptional };
  }

  /** Returns the new head, or `undefined` if `after` is no longer the last frame. */
  async append(
    after: Head | undefined,
    content: FrameContent,
    key: SigningKey,
    isRescue = false,
  ): Promise<Head | undefined> {
    const { bytes, ...link } = sealFrame(this.id, after, content, key);
    const charge = { tenant: this.id.tenant, isRescue };
    const streamSequence = await this.broker.appendAfter(
      this.address,
      after?.streamSequence ?? 0,
      bytes,
      charge,
    );
    return streamSequence === undefined ? undefined : { ...link, streamSequence };
  }

  async first(): Promise<StoredFrame<Event> | undefined> {
    const message = await this.broker.next(this.address, 1);
    return message && this.openAfter(undefined, message);
  }

  async last(): Promise<StoredFrame<Event> | undefined> {
    const message = await this.lastMessage();
    return message && this.open(message, 'the last frame');
  }

  /**
   * Each frame is checked before it is yielded, and the read reaches the frame that was last at its start.
   */
  async *read({ fromSequence = 0, follow, signal }: ReadOptions = {}): AsyncGenerator<StoredFrame<Event>> {
    const end = (await this.lastMessage())?.sequence ?? 0;
    let before = fromSequence > 0 ? await this.seek(fromSequence, end) : undefined;
    if (before) yield before;
    const isOver = () => before?.receipt && before.streamSequence >= end;
    if (isOver()) return;
    const range = { from: (before?.streamSequence ?? 0) + 1, to: follow ? Infinity : end, signal };
    for await (const message of this.broker.scan(this.address, range)) {
      before = this.openAfter(before, message);
      yield before;
      if (isOver()) return;
    }
    if ((before?.streamSequence ?? 0) < end) {
      throw new IntegrityError(
        `frame ${before ? before.index + 1 : 0}`,
        'it was removed while the journal was read',
      );
    }
  }

  /** When the last message is damaged on disk, the server answers as if the subject had none. */
  private async lastMessage(): Promise<Message | undefined> {
    const { broker, address } = this;
    const last = await broker.last(address);
    if (last || !(await broker.next(address, 1))) return last;
    const justCreated = await broker.last(address);
    if (!justCreated) throw new IntegrityError('the last frame', "it is damaged in the server's files");
    return justCreated;
  }

  /** Bisects the stream for the last frame that starts at or before `sequence`. */
  private async seek(sequence: number, end: number): Promise<StoredFrame<Event> | undefined> {
    let found: StoredFrame<Event> | undefined;
    for (let low = 1, high = end; low <= high; ) {
      const middle = Math.floor((low + high) / 2);
      const message = await this.broker.next(this.address, middle);
      const frame = message && this.open(message, 'a frame');
      if (frame && frame.nextSequence - frame.events.length <= sequence) {
        found = frame;
        low = frame.nextSequence > sequence ? Infinity : frame.streamSequence + 1;
      } else high = middle - 1;
    }
    return found;
  }

  private openAfter(before: Link | undefined, message: Message): StoredFrame<Event> {
    const name = `frame ${before ? before.index + 1 : 0}`;
    const frame = this.open(message, name);
    assertFollows(before, frame, this.placeOf(name, message));
    return frame;
  }

  private open(message: Message, name: string): StoredFrame<Event> {
    const frame = openFrame<Event>(this.id, message.bytes, this.trust, this.placeOf(name, message));
    return Object.assign(frame, { streamSequence: message.sequence });
  }

  private placeOf(name: string, { sequence }: Message): string {
    return `${this.id.runId === undefined ? 'the access journal, ' : ''}${name} (stream sequence ${sequence})`;
  }
}
