import { refuse } from '../../schemas/errors.js';
import { IntegrityError } from './errors.js';
import { type AnyEvent, assertFollows, type Link, openFrame } from './frame.js';
import { noRoomFor } from './nats-error.js';
import type { Store } from './store.js';
import { AUDIT_STREAM, auditPrefix, parseAuditSubject } from './subjects.js';

/** Takes the place of a frame's events when the frame cannot be trusted, or comes before them after a gap. */
export interface TailFault {
  schemaVersion: 'evalmesh.fault/v1';
  runId?: string;
  place: string;
  reason: string;
}

export interface TailBatch {
  entries: (AnyEvent | TailFault)[];
  /** Acknowledge this once the entries are safe. */
  position: number;
}

/**
 * A named, durable reader of all of a tenant's journals, in stream order. Its position is kept in a
 * bucket: a JetStream consumer would redeliver unacknowledged frames late and out of order.
 */
export class AuditTail {
  constructor(
    private readonly store: Store,
    private readonly tenant: string,
    private readonly name: string,
  ) {}

  /** Starts after the acknowledged position. A bad frame is reported, and does not block those behind it. */
  async *read({
    follow,
    signal,
  }: {
    follow?: boolean;
    signal?: AbortSignal;
  } = {}): AsyncGenerator<TailBatch> {
    const { broker, keys } = this.store;
    const from = (await this.acknowledged()) + 1;
    const openJournals = new Map<string, Link>();
    for await (const { subject, sequence, bytes } of broker.scan(this.address, {
      from,
      to: follow ? Infinity : undefined,
      signal,
    })) {
      const journal = parseAuditSubject(subject);
      const place = `stream sequence ${sequence}`;
      let events: AnyEvent[] = [];
      const faults: TailFault[] = [];
      try {
        const frame = openFrame<AnyEvent>(journal, bytes, { findKey: keys.find }, place);
        const before = openJournals.get(subject);
        const { index, epoch, digest, nextSequence } = frame;
        if (!before || index > before.index) {
          events = frame.events;
          if (frame.receipt) openJournals.delete(subject);
          else openJournals.set(subject, { index, epoch, digest, nextSequence });
        }
        // A resumed tail has not seen the start of a journal that was open when it stopped.
        if (before || from === 1) assertFollows(before, frame, place);
      } catch (error) {
        if (!(error instanceof IntegrityError)) throw error;
        faults.push({
          schemaVersion: 'evalmesh.fault/v1',
          runId: journal.runId,
          place,
          reason: error.reason,
        });
      }
      yield { entries: [...faults, ...events], position: sequence };
    }
  }

  async acknowledged(): Promise<number> {
    return (await this.positions.get(this.name))?.value ?? 0;
  }

  async acknowledge(position: number): Promise<void> {
    // A position in the future would silently skip whatever comes before it.
    if (position > ((await this.store.broker.last(this.address))?.sequence ?? 0)) {
      refuse(['position'], 'is past the end of the journals; send one that the tail gave');
    }
    // Each new name is stored for good.
    if (this.store.broker.room.isFull && !(await this.positions.get(this.name))) throw noRoomFor(0);
    await this.positions.put(this.name, position);
  }

  private get address() {
    return { stream: AUDIT_STREAM, subject: `${auditPrefix(this.tenant)}.>` };
  }

  private get positions() {
    return this.store.bucket<number>('audit_tails', this.tenant);
  }
}
