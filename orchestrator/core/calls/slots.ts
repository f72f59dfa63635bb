/** A first-come, first-served semaphore whose limit may change. */
export class Slots {
  taken = 0;
  private waiting: (() => void)[] = [];
  private next = 0;

  constructor(public limit: number) {}

  /** Returns a promise only when the caller has to wait. */
  acquire(): Promise<void> | undefined {
    if (this.next === this.waiting.length && this.taken + 1 <= this.limit) {
      this.taken++;
      return undefined;
    }
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  release(): void {
    this.taken--;
    this.admit();
  }

  admit(): void {
    while (this.next < this.waiting.length && this.taken + 1 <= this.limit) {
      this.taken++;
      this.waiting[this.next++]?.();
    }
    if (this.next > 1024 || (this.next > 0 && this.next === this.waiting.length)) {
      this.waiting = this.waiting.slice(this.next);
      this.next = 0;
    }
  }
}
