const SOURCE = Symbol('signal source');

interface Source {
  readonly signal: AbortSignal;
}

// One getter for all calls. V8 puts a getter made for each one in its old generation, where it keeps the
// whole call alive until a full collection.
const SIGNAL = {
  enumerable: true,
  get(this: { [SOURCE]: Source }): AbortSignal {
    return this[SOURCE].signal;
  },
};

/** Adds a `signal` that is made only when it is read: one is costly, and a quick call never looks. */
export function withSignal<T extends object>(call: T, source: Source): T & Source {
  (call as { [SOURCE]?: Source })[SOURCE] = source;
  return Object.defineProperty(call, 'signal', SIGNAL) as T & Source;
}
