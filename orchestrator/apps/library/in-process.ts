// Holds a user's own service objects to what the SDK's server promises for served ones.

import { withTraceparent } from '../../../proto/wire/trace-context.js';
import type { Call, Evaluator, Executor, Judge, Reply, Service, Session } from '../../../schemas/calls.js';
import { isObject, MAX_DEPTH } from '../../../schemas/json.js';
import { REPLY_SHARED, ReplyGuard } from '../../../schemas/reply-guard.js';
import { descriptorOf } from '../../../schemas/service.js';
import { systemRuntime } from '../../platform/runtime/runtime.js';

type AnyService = Partial<Executor & Evaluator & Judge> & Service;

/** Each call gets its own reply or fails, and holds its slot until its handler has returned. */
export function guardService<S extends AnyService>(service: S): S {
  const guard = new ReplyGuard(systemRuntime.setTimer);
  const slots = (service.capabilities?.maxInFlight ?? 1) * Math.max(1, service.endpointCount ?? 1);
  let running = 0;

  function answer<R extends Reply>(call: Call, handle: () => R | Promise<R>): R | Reply | Promise<R | Reply> {
    if (running >= slots)
      return {
        failure: { code: 'rate-limited', message: 'handlers that ran out of time are still running' },
      };
    const startMs = systemRuntime.now();
    const pending = withTraceparent(call.traceparent, handle);
    // Its own work holds this process still, and would otherwise be taken for a stall of ours.
    if (!isPending(pending))
      return isObject(pending)
        ? { durationMs: systemRuntime.now() - startMs, ...snapshot(pending) }
        : pending;
    const turn = guard.begin();
    running++;
    const end = (reply?: R) => {
      running--;
      return guard.end(turn, reply, (call.timeoutMs ?? Infinity) - (systemRuntime.now() - startMs));
    };
    return pending.then(
      (reply) => {
        const [copy, isOwn] = [snapshot(reply), end(reply)];
        if (isOwn === true) return copy;
        call.stopClock?.();
        return Promise.resolve(isOwn).then((own) =>
          own ? copy : { failure: REPLY_SHARED, usage: copy.usage },
        );
      },
      (error) => {
        void end();
        throw error;
      },
    );
  }

  const guardSession = (session: Session): Session => ({
    execute: (call) => answer(call, () => session.execute(call)),
    close: () => session.close(),
  });
  const { execute, openSession, preflight, evaluate, invoke } = service;
  const guarded: AnyService = {
    ...descriptorOf(service),
    endpointCount: service.endpointCount,
    preflight: preflight?.bind(service),
    execute: execute && ((call) => answer(call, () => execute.call(service, call))),
    evaluate: evaluate && ((call) => answer(call, () => evaluate.call(service, call))),
    invoke: invoke && ((call) => answer(call, () => invoke.call(service, call))),
    openSession:
      openSession &&
      (async (call) => {
        const session = await withTraceparent(call.traceparent, () => openSession.call(service, call));
        return 'failure' in session ? session : guardSession(session);
      }),
  };
  return guarded as S;
}

const isPending = <T>(value: T | Promise<T>): value is Promise<T> =>
  typeof (value as Promise<T> | undefined)?.then === 'function';

/** Copies what JSON can hold, and leaves the rest for the Core to refuse by name. */
function snapshot<T>(value: T, parents = new Set<unknown>()): T {
  if (typeof value !== 'object' || value === null || parents.size > MAX_DEPTH || parents.has(value))
    return value;
  if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype) return value;
  parents.add(value);
  const copyOf = (part: unknown) => snapshot(part, parents);
  const copy = Array.isArray(value)
    ? value.map(copyOf)
    : Object.fromEntries(Object.entries(value).map(([key, part]) => [key, copyOf(part)]));
  parents.delete(value);
  return copy as T;
}
