/**
 * A map of open calls. A plain `Map` would keep each finished call alive until a full collection: V8 leaves
 * the entries in the tables that it outgrows, and makes those in its old generation.
 */
export class Roster<Key, Value> {
  readonly #boxes = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#boxes.size;
  }

  get(key: Key): Value | undefined {
    return this.#boxes.get(key)?.value;
  }

  add(key: Key, value: Value): void {
    this.#boxes.set(key, { value });
  }

  take(key: Key): Value | undefined {
    const box = this.#boxes.get(key);
    if (!box) return undefined;
    const { value } = box;
    box.value = undefined;
    this.#boxes.delete(key);
    return value;
  }

  forEach(visit: (value: Value, key: Key) => void): void {
    for (const [key, { value }] of this.#boxes) visit(value as Value, key);
  }
}
