// A handler that keeps one reply object for all its calls gives overlapping calls each other's answers.
// Copying the reply is not enough, since another call may have written to it before it was returned.
import type { Failure } from './calls.js';
import { isObject } from './json.js';

export const REPLY_SHARED: Failure = {
  code: 'reply-shared',
  message:
    "overlapping calls returned the same object, so it may hold another call's answer; make the reply and its parts anew in each call, or Object.freeze a constant",
};

const MAX_HOLD_MS = 1000;
/** Only this many of a reply's objects are looked at, the outermost first. */
const MAX_OBJECTS = 256;
const SHARED = Symbol('shared');

export interface Turn {
  number: number;
  startedAlone: boolean;
}

/** Watches one handler's asynchronous replies. A synchronous one overlaps nothing, and needs only copying. */
export class ReplyGuard {
  #started = 0;
  #running = 0;
  /** What each object held when it was first returned. */
  readonly #contents = new WeakMap<object, unknown[] | typeof SHARED>();
  /** The objects that have carried the answer of every reply so far. */
  #common?: object[];
  #startedBeforeFirstReply = 0;
  #replies = 0;
  readonly #held = new Set<() => void>();

  constructor(private readonly setTimer: (delayMs: number, callback: () => void) => () => void) {}

  /** Call it when a handler has returned a promise. */
  begin(): Turn {
    return { number: ++this.#started, startedAlone: this.#running++ === 0 };
  }

  /**
   * Whether the reply is the call's own. Call it once, as soon as the promise settles, with `undefined` if it
   * rejected, and copy the reply before you wait for the result.
   */
  end(turn: Turn, reply: unknown, timeLeftMs = Infinity): boolean | Promise<boolean> {
    this.#running--;
    // A failure is never scored, and is often a constant.
    const isAnswer = isObject(reply) && !reply.failure;
    const isRewritten = isAnswer && this.#remember(reply);
    if (isAnswer) this.#narrow([reply, reply.output, reply.results, ...[reply.results].flat()]);
    if (this.#running === 0 || !this.#common?.length) for (const release of this.#held) release();

    if (!isAnswer || (turn.startedAlone && turn.number === this.#started)) return true;
    if (isRewritten) return false;
    if (!this.#common?.length || turn.number > this.#startedBeforeFirstReply) return true;
    if (this.#running === 0) return this.#clearOrCondemn();
    // Nothing can be told from a handler's first reply alone, so it waits for one that differs.
    return new Promise((resolve) => {
      const release = () => {
        cancel();
        this.#held.delete(release);
        resolve(this.#clearOrCondemn());
      };
      const cancel = this.setTimer(Math.min(MAX_HOLD_MS, timeLeftMs / 2), release);
      this.#held.add(release);
    });
  }

  /** Returns whether one of the reply's objects was returned before, with other contents. */
  #remember(reply: object): boolean {
    let isRewritten = false;
    const objects = [reply];
    for (const object of objects) {
      const values = Object.values(object);
      const before = this.#contents.get(object);
      if (!before) this.#contents.set(object, values);
      else if (before === SHARED || !areSame(before, values)) {
        this.#contents.set(object, SHARED);
        isRewritten = true;
      }
      for (const value of values) if (objects.length < MAX_OBJECTS && isReference(value)) objects.push(value);
    }
    return isRewritten;
  }

  #narrow(carriers: unknown[]): void {
    if (++this.#replies === 1) this.#startedBeforeFirstReply = this.#started;
    this.#common = this.#common
      ? this.#common.filter((object) => carriers.includes(object))
      : carriers.filter(isReference).filter((object) => !Object.isFrozen(object));
  }

  #clearOrCondemn(): boolean {
    const shared = this.#replies > 1 ? (this.#common ?? []) : [];
    for (const object of shared) this.#contents.set(object, SHARED);
    return shared.length === 0;
  }
}

const isReference = (value: unknown): value is object => typeof value === 'object' && value !== null;

const areSame = (left: unknown[], right: unknown[]) =>
  left.length === right.length && left.every((value, at) => Object.is(value, right[at]));
