import type { Identity } from '../../proto/gen/evalmesh/v1/call_pb.js';
import { type Failure, IDENTITY_CHANGED } from '../../schemas/calls.js';
import { Roster } from '../../schemas/roster.js';
import { type Descriptor, identityDigest, serviceKey } from '../../schemas/service.js';

const MAX_TIMER_MS = 2 ** 31 - 1;

export const CANCELLED: Failure = { code: 'cancelled' };
export const TIMED_OUT: Failure = { code: 'timeout' };

/** One call's deadline and cancellation. Its signal is made on demand, since most handlers never ask. */
export class Ticket {
  stoppedBy?: Failure;
  onStop?: (failure: Failure) => void;
  #controller?: AbortController;

  constructor(
    readonly timeoutMs: number | undefined,
    readonly traceparent: string | undefined,
  ) {}

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.stoppedBy) this.#abort();
    return this.#controller.signal;
  }

  stop(failure: Failure): void {
    if (this.stoppedBy) return;
    this.stoppedBy = failure;
    this.onStop?.(failure);
    this.#abort();
  }

  #abort(): void {
    const name = this.stoppedBy === TIMED_OUT ? 'TimeoutError' : 'AbortError';
    this.#controller?.abort(new DOMException(`The call ended: ${this.stoppedBy?.code}`, name));
  }
}

/** Decides which calls one service takes, and keeps count of them. */
export class Admission {
  isDraining = false;
  readonly #open = new Roster<number, Ticket>();
  #admitted = 0;
  /** Handlers that still run, although their calls have been answered. */
  #overdue = 0;
  readonly #service: Descriptor;
  readonly #digest: string;

  constructor(service: Descriptor) {
    this.#service = service;
    this.#digest = identityDigest(service);
  }

  /** Nobody waits for an answer. */
  get isIdle(): boolean {
    return this.#open.size === this.#overdue;
  }

  get isFull(): boolean {
    return this.#open.size >= (this.#service.capabilities?.maxInFlight ?? 1);
  }

  /** Why a call may not start, if so. A session that is open may finish while the service drains. */
  refusalOf(request: { expectedIdentity?: Identity; sessionId?: string }): Failure | undefined {
    if (request.expectedIdentity && !this.#is(request.expectedIdentity)) {
      const message = `the endpoint now serves ${serviceKey(this.#service)}, with the identity ${this.#digest}`;
      return { code: IDENTITY_CHANGED, message };
    }
    if (this.isDraining && !request.sessionId)
      return { code: 'unavailable', message: 'the service is shutting down' };
    if (!this.isFull) return undefined;
    if (this.#overdue === 0) return { code: 'rate-limited' };
    const message = `the service has no free slot: ${this.#overdue} of its ${this.#open.size} are held by handlers that have not returned since their calls timed out or were cancelled; have the handler stop when its signal aborts, and restart the service`;
    return { code: 'rate-limited', message };
  }

  /**
   * Holds a slot until `work`, which must not reject, is done. A ticket that is stopped is answered at once,
   * but keeps its slot: its handler still uses whatever `maxInFlight` protects.
   */
  hold<T>(ticket: Ticket, work: () => Promise<T>, failed: (failure: Failure) => T): Promise<T> {
    return new Promise((resolve) => {
      const key = this.#admitted++;
      const { timeoutMs } = ticket;
      const timer = timeoutMs && setTimeout(() => ticket.stop(TIMED_OUT), Math.min(timeoutMs, MAX_TIMER_MS));
      this.#open.add(key, ticket);
      ticket.onStop = (failure) => {
        clearTimeout(timer);
        this.#overdue++;
        resolve(failed(failure));
      };
      work().then((answer) => {
        clearTimeout(timer);
        ticket.onStop = undefined;
        if (ticket.stoppedBy) this.#overdue--;
        this.#open.take(key);
        resolve(answer);
      });
    });
  }

  stopAll(failure: Failure): void {
    this.#open.forEach((ticket) => void ticket.stop(failure));
  }

  #is({ registryId, version, digest }: Identity): boolean {
    if (digest) return digest === this.#digest;
    return registryId === this.#service.registryId && version === this.#service.version;
  }
}
