import { type AccessData, AccessEvent, type AccessKind } from '../../schemas/access-event.js';
import { createValidator } from '../../schemas/validate.js';
import type { Broker } from './broker.js';
import { Chain, type ReadOptions } from './chain.js';
import type { Keyring } from './keyring.js';

const validator = createValidator(AccessEvent);
const MAX_FRAME_EVENTS = 100;
/** These stop a key, make room, or are an operator's. None of them can be repeated at will through the API. */
const RESCUES: AccessKind[] = [
  'key.revoked',
  'gold.erased',
  'upload.erased',
  'quota.set',
  'store.restored',
  'store.reopened',
  'key.restored',
  'key.confirmed',
];

/** Who read gold, and who changed a tenant's registry or keys. Any replica may append. */
export class AccessJournal {
  private readonly chain: Chain<AccessEvent>;
  private turn: Promise<unknown> = Promise.resolve();
  /** The frame that is filling while the one before it is in flight. */
  private open?: { events: AccessEvent[]; written: Promise<void>; isRescue: boolean };

  constructor(
    broker: Broker,
    private readonly keys: Keyring,
    tenant: string,
  ) {
    this.chain = new Chain(broker, keys, { tenant });
  }

  /** Resolves once the entry is durable. Wait for it before doing what it records. */
  async append<Kind extends AccessKind>(
    actor: string,
    eventKind: Kind,
    data: AccessData<Kind>,
  ): Promise<void> {
    const time = new Date().toISOString();
    const event = { schemaVersion: 'evalmesh.access-event/v1', sequence: 0, time, actor, eventKind, data };
    validator.parse(event);
    const isRescue = RESCUES.includes(eventKind);
    if (this.open?.isRescue !== isRescue || this.open.events.length >= MAX_FRAME_EVENTS) {
      const events: AccessEvent[] = [];
      const written = this.turn.then(() => this.write(events, isRescue));
      this.open = { events, written, isRescue };
      this.turn = written.catch(() => {});
    }
    this.open.events.push(event as AccessEvent);
    return this.open.written;
  }

  async *events(options: ReadOptions = {}): AsyncGenerator<AccessEvent> {
    for await (const { events } of this.chain.read(options)) {
      yield* events.filter(({ sequence }) => sequence >= (options.fromSequence ?? 0));
    }
  }

  async erasureOf(runId: string): Promise<AccessEvent<'gold.erased'> | undefined> {
    for await (const event of this.events()) {
      if (event.eventKind === 'gold.erased' && event.data.runId === runId) return event;
    }
    return undefined;
  }

  private async write(entries: AccessEvent[], isRescue: boolean): Promise<void> {
    if (this.open?.events === entries) this.open = undefined;
    for (;;) {
      const last = await this.chain.last();
      const events = entries.map((event, at) => ({ ...event, sequence: (last?.nextSequence ?? 0) + at }));
      if (await this.chain.append(last, { epoch: 0, events }, this.keys.signingKey(), isRescue)) return;
    }
  }
}
