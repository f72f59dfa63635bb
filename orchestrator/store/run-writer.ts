import { EvalmeshError } from '../../schemas/errors.js';
import type { EventData, EventKind, RunEvent } from '../../schemas/event.js';
import type { Receipt } from '../../schemas/frame.js';
import type { SealedRecord } from '../../schemas/record.js';
import type { EvidenceStore } from '../core/ports.js';
import type { Broker } from './broker.js';
import type { Chain, Head, StoredFrame } from './chain.js';
import { FencedError, IntegrityError } from './errors.js';
import { appendEvidence, namesExactly, recordDigestOf } from './evidence.js';
import type { FrameContent, Link } from './frame.js';
import type { Keyring, SigningKey } from './keyring.js';
import type { RunRef } from './subjects.js';
import { MESSAGE_BYTES } from './subjects.js';

export type FrameWithRecords = StoredFrame<RunEvent> & { records: SealedRecord[] };

export interface Outcome extends EventData<'run.finished'> {
  planDigest: string;
  /** By stage. A failed run may have none. */
  bundleDigests?: Record<string, string>;
}

export function runEvent<Kind extends EventKind>(
  runId: string,
  sequence: number,
  eventKind: Kind,
  data: EventData<Kind>,
) {
  const time = new Date().toISOString();
  return { schemaVersion: 'evalmesh.event/v1', runId, sequence, time, eventKind, data };
}

/**
 * The one owner of a run, and the Core's event writer and evidence store. After any failure it refuses
 * all else with the same error, since its last frame may or may not have landed: claim the run again.
 */
export class RunWriter implements EvidenceStore {
  private records: readonly SealedRecord[] = [];
  private turn: Promise<unknown> = Promise.resolve();
  private readonly key: SigningKey;

  constructor(
    private readonly broker: Broker,
    private readonly keys: Keyring,
    private readonly chain: Chain<RunEvent>,
    private readonly journal: RunRef & {
      history(options: { until: Link }): AsyncGenerator<FrameWithRecords>;
    },
    private head: Head,
  ) {
    this.key = keys.signingKey();
  }

  /** 1 for a run's first owner. */
  get epoch(): number {
    return this.head.epoch;
  }

  get nextSequence(): number {
    return this.head.nextSequence;
  }

  /** Holds the records for the next `writeBatch`, which stores them before the events that name them. */
  append(records: readonly SealedRecord[]): void {
    this.records = this.records.concat(records);
  }

  /** Resolves once the records and the events are durable. */
  writeBatch(events: readonly RunEvent[]): Promise<void> {
    const { records } = this;
    this.records = [];
    return this.inTurn(async () => {
      if (
        events.some(({ sequence }, at) => sequence !== this.nextSequence + at) ||
        !namesExactly(events, records)
      ) {
        throw new EvalmeshError(
          'JOURNAL_BATCH_INVALID',
          `a batch must count from event ${this.nextSequence} and name its records in order`,
        );
      }
      if (events.length > 0) await this.writeFrames(events, records);
    });
  }

  /** Appends `run.finished`, sealed by the receipt. Store the plan and the report as blobs first. */
  finish({
    planDigest,
    bundleDigests = {},
    runStatus,
    reportDigest,
    errorCode,
    cancelledBy,
  }: Outcome): Promise<Receipt> {
    const { runId } = this.journal;
    return this.inTurn(async () => {
      const events = [
        runEvent(runId, this.nextSequence, 'run.finished', {
          runStatus,
          reportDigest,
          errorCode,
          cancelledBy,
        }),
      ];
      await this.commit(
        { events, signs: { runId, planDigest, bundleDigests, reportDigest } },
        this.keys.signingKey(),
      );
      return this.head.receipt as Receipt;
    });
  }

  /** Appends `run.released`: this owner has stopped, and another may carry on. */
  release(): Promise<void> {
    const { epoch, journal } = this;
    return this.inTurn(() =>
      this.commit({ events: [runEvent(journal.runId, this.nextSequence, 'run.released', { epoch })] }),
    );
  }

  /** The Core's `History`: every frame up to this writer's latest, `run.*` events included. */
  history(): AsyncGenerator<FrameWithRecords> {
    return this.journal.history({ until: this.head });
  }

  async *read(): AsyncGenerator<readonly SealedRecord[]> {
    for await (const { records } of this.history()) if (records.length > 0) yield records;
  }

  private inTurn<T>(write: () => Promise<T>): Promise<T> {
    const result = this.turn.then(write);
    this.turn = result;
    return result;
  }

  private async writeFrames(events: readonly RunEvent[], records: readonly SealedRecord[]): Promise<void> {
    const eventsJson = JSON.stringify(events);
    if (events.length > 1 && Buffer.byteLength(eventsJson) > MESSAGE_BYTES) {
      const half = events.slice(0, events.length >> 1);
      const named = half.filter(recordDigestOf).length;
      await this.writeFrames(half, records.slice(0, named));
      return this.writeFrames(events.slice(half.length), records.slice(named));
    }
    const evidence =
      records.length > 0 ? await appendEvidence(this.broker, this.journal, records) : undefined;
    await this.commit({ events, eventsJson, evidence });
  }

  private async commit(content: Omit<FrameContent, 'epoch'>, key = this.key): Promise<void> {
    const { epoch, head, journal } = this;
    if (head.receipt) throw new EvalmeshError('RUN_FINISHED', `run ${journal.runId} has finished`);
    // The writer's own events end the run or let go of it. Only the Core's come as text.
    const isRescue = content.eventsJson === undefined;
    const next = await this.chain.append(head, { ...content, epoch }, key, isRescue);
    if (next) {
      this.head = next;
      return;
    }
    const last = await this.chain.last();
    if (last && last.epoch > epoch) throw new FencedError(journal.runId, last.epoch);
    throw new IntegrityError(
      `frame ${head.index}`,
      "it is no longer the journal's last, though nobody has claimed the run",
    );
  }
}
