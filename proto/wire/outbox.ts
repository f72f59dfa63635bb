const BATCH_SIZE = 2 ** 20;
// With a whole window in one message, each side would sit idle while the other worked on it.
const BATCH_ITEMS = 32;

/** Lets what one message gave rise to go out before the next is read: a turn for the outbox, and one for HTTP/2. */
export const letFlush = (): Promise<void> => new Promise((resolve) => setImmediate(setImmediate, resolve));

/** Gathers what is pushed within one turn of the event loop into batches of bounded size. */
export class Outbox<T> {
  readonly #batches: T[][] = [];
  #lastSize = 0;
  #wake?: () => void;
  #isEnded = false;

  push(item: T, size: number): void {
    const last = this.#batches.at(-1);
    if (last && last.length < BATCH_ITEMS && this.#lastSize + size <= BATCH_SIZE) {
      last.push(item);
      this.#lastSize += size;
    } else {
      this.#batches.push([item]);
      this.#lastSize = size;
    }
    this.#notify();
  }

  /** Delivers an empty batch, unless one is waiting anyway. */
  pushEmpty(): void {
    if (this.#batches.length > 0) return;
    this.#batches.push([]);
    this.#lastSize = 0;
    this.#notify();
  }

  /** What was pushed before is still delivered. */
  end(): void {
    this.#isEnded = true;
    this.#notify();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<T[]> {
    for (;;) {
      const batch = this.#batches.shift();
      if (batch) yield batch;
      else if (this.#isEnded) return;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  #notify(): void {
    if (this.#wake) setImmediate(this.#wake);
    this.#wake = undefined;
  }
}
