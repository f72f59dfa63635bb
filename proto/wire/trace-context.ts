// Joins the OpenTelemetry of the program that we run in. Every copy of its API registers under one global, so a
// program that has none loads none, and one that has any 1.x is met on its own terms.
import { setTimeout as sleep } from 'node:timers/promises';

const FLUSH_MS = 1000;

type Carrier = Record<string, string>;

interface Registered {
  context?: { active(): unknown; with<T>(context: unknown, body: () => T): T };
  propagation?: {
    inject(context: unknown, carrier: Carrier, setter: typeof access): void;
    extract(context: unknown, carrier: Carrier, getter: typeof access): unknown;
  };
  trace?: { getDelegate?(): { forceFlush?(): Promise<void> } };
}

const API = Symbol.for('opentelemetry.js.api.1');
const registered = (): Registered | undefined => Reflect.get(globalThis, API);

const access = {
  keys: Object.keys,
  get: (carrier: Carrier, key: string) => carrier[key],
  set(carrier: Carrier, key: string, value: string) {
    carrier[key] = value;
  },
};

/** The spans that `body` starts become children of that one. */
export function withTraceparent<T>(traceparent: string | undefined, body: () => T): T {
  const api = traceparent ? registered() : undefined;
  if (!traceparent || !api?.context || !api.propagation) return body();
  return api.context.with(api.propagation.extract(api.context.active(), { traceparent }, access), body);
}

/** Of the program's active span. */
export function activeTraceparent(): string | undefined {
  const { context, propagation } = registered() ?? {};
  const carrier: Carrier = {};
  if (context) propagation?.inject(context.active(), carrier, access);
  return carrier.traceparent;
}

/** Sends the spans that the program still holds, which it would lose by exiting. */
export async function flushSpans(): Promise<void> {
  const flushed = registered()?.trace?.getDelegate?.().forceFlush?.();
  if (flushed) await Promise.race([flushed.catch(() => {}), sleep(FLUSH_MS, undefined, { ref: false })]);
}
